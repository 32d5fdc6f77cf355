num_layers: 1
