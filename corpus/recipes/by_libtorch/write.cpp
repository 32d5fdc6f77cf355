// Writes each file of archives.py into the folder that it runs in.
#include <torch/torch.h>

#include <fstream>

// start + 0.5, start + 1.5, and so on.
torch::Tensor ramp(torch::IntArrayRef shape, int start) {
  return (torch::arange(c10::multiply_integers(shape), torch::kFloat) + (start + 0.5)).reshape(shape).clone();
}

torch::nn::Linear linear(int inputs, int outputs, int start, bool bias = true) {
  torch::nn::Linear layer(torch::nn::LinearOptions(inputs, outputs).bias(bias));
  torch::NoGradGuard untracked;
  layer->weight.copy_(ramp({outputs, inputs}, start));
  if (bias) layer->bias.copy_(ramp({outputs}, start + 10));
  return layer;
}

void pickled(const char* name, const c10::IValue& value) {
  auto bytes = torch::pickle_save(value);
  std::ofstream(name, std::ios::binary).write(bytes.data(), bytes.size());
}

void pickles() {
  c10::Dict<std::string, torch::Tensor> parameters;
  for (auto& named : linear(3, 2, 1)->named_parameters()) parameters.insert(named.key(), named.value());
  pickled("parameters.pt", parameters);

  c10::Dict<std::string, torch::Tensor> views;
  auto whole = ramp({3, 3}, 1);
  views.insert("whole", whole);
  views.insert("again", whole);
  views.insert("part", whole.slice(0, 1).t());
  pickled("views.pt", views);

  c10::Dict<std::string, torch::Tensor> model;
  model.insert("weight", ramp({2, 3}, 1));
  c10::impl::GenericDict checkpoint(c10::StringType::get(), c10::AnyType::get());
  checkpoint.insert("tokens", int64_t{1} << 40);
  checkpoint.insert("rate", 0.125);
  checkpoint.insert("name", "größe");
  checkpoint.insert("best", c10::IValue());
  checkpoint.insert("milestones", std::vector<int64_t>{30, 300, -1});
  checkpoint.insert("model", model);
  pickled("checkpoint.pt", checkpoint);
}

void modules() {
  torch::save(ramp({2, 3}, 1), "tensor.pt");
  torch::save(std::vector<torch::Tensor>{ramp({2}, 1), ramp({3}, 5)}, "vector.pt");
  torch::save(torch::nn::Sequential(linear(3, 2, 1), torch::nn::ReLU(), linear(2, 1, 21, false)), "sequential.pt");

  torch::nn::BatchNorm1d norm(2);
  {
    torch::NoGradGuard untracked;
    int start = 1;
    for (auto tensor : {norm->weight, norm->bias, norm->running_mean, norm->running_var}) {
      tensor.copy_(ramp({2}, start));
      start += 10;
    }
    norm->num_batches_tracked.fill_(7);
  }
  torch::save(norm, "batch-norm.pt");

  auto shared = linear(2, 2, 1, false);
  torch::save(torch::nn::Sequential(shared, shared), "tied-layers.pt");

  torch::serialize::OutputArchive outer, inner(outer.compilation_unit());
  inner.write("mean", ramp({3}, 11), /*is_buffer=*/true);
  outer.write("epoch", c10::IValue(12));
  outer.write("weight", ramp({2, 3}, 1));
  outer.write("statistics", inner);
  outer.save_to("output-archive.pt");
}

int main() {
  pickles();
  modules();
}
