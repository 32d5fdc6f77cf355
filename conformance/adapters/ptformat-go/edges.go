package main

import "slices"

// An edge leads from a value to one that the walk enters next.
type edge struct {
	pair
	position int  // in its dict, for a key that has no name
	inline   bool // adds no step to the path
	table    bool // is one of a module's three tables
	detour   bool // is any other attribute of a module
}

func isSearched(v value) bool {
	switch v.(type) {
	case *tensor, *dict, *list, *tuple, *record:
		return true
	}
	return false
}

func edgesOf(v value) []edge {
	switch v := v.(type) {
	case *tensor:
		return stateEdges(v.state)
	case *dict:
		if v.isOrdered() {
			return append(entryEdges(v.entries), entryEdges(v.attributes.entries)...)
		}
		return entryEdges(v.entries)
	case *record:
		return slices.Concat(argumentEdges(v), entryEdges(v.kwargs),
			stateEdges(v.state), itemEdges(v.items), entryEdges(v.entries.entries))
	}
	items, _ := asSequence(v)
	return itemEdges(items)
}

func inlineEdge(v value) []edge { return []edge{{pair: pair{value: v}, inline: true}} }

func entryEdges(entries []pair) []edge {
	edges := make([]edge, len(entries))
	for i, e := range entries {
		edges[i] = edge{pair: e, position: i}
	}
	return edges
}

func itemEdges(items []value) []edge {
	edges := make([]edge, len(items))
	for i, item := range items {
		edges[i].pair = pair{int64(i), item}
	}
	return edges
}

func argumentEdges(r *record) []edge {
	args := r.args
	if len(args) == 2 && r.callable == (global{"torch._dynamo.eval_frame", "OptimizedModule"}) {
		return []edge{{pair: pair{"_orig_mod", args[0]}}}
	}
	if (len(args) == 1 || len(args) == 2 && is[string](args[1])) && is[*dict](args[0]) {
		if edges := stateEdges(args[0]); isModule(edges) {
			return edges
		}
	}
	if len(args) == 1 && (is[*dict](args[0]) || is[*list](args[0]) || is[*tuple](args[0])) {
		return inlineEdge(args[0])
	}
	return itemEdges(args)
}

func stateEdges(state value) []edge {
	attributes, ok := attributesOf(state)
	if !ok {
		return inlineEdge(state)
	}
	edges := entryEdges(attributes)
	var tables []*edge
	for _, name := range []string{"_parameters", "_buffers", "_modules"} {
		i := slices.IndexFunc(edges, func(e edge) bool { return e.key == name })
		if i < 0 || !is[*dict](edges[i].value) {
			return edges
		}
		tables = append(tables, &edges[i])
	}
	// A module: its tensors are named as in its state dict.
	for i := range edges {
		edges[i].detour = true
	}
	for _, e := range tables {
		e.inline, e.table, e.detour = true, true, false
	}
	return edges
}

func isModule(edges []edge) bool {
	return slices.ContainsFunc(edges, func(e edge) bool { return e.table })
}

func attributesOf(state value) ([]pair, bool) {
	if d, ok := state.(*dict); ok {
		return d.entries, true
	}
	t, ok := state.(*tuple)
	if !ok || len(t.items) != 2 || !is[*dict](t.items[1]) {
		return nil, false
	}
	slots := t.items[1].(*dict).entries
	if d, ok := t.items[0].(*dict); ok {
		return slices.Concat(d.entries, slots), true
	}
	return slots, t.items[0] == nil
}
