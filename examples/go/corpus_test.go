// Judges Load as ptformat's runner would, with no Python: go test
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var corpus = cmp.Or(os.Getenv("PTFORMAT_CORPUS"), "../../corpus/cases") // The folder of index.json.
var profiles = []string{"core"}
var reach = []string{"root", "dicts"} // Add "everything" if the loader looks in lists and objects too.

type row struct {
	Name, Reach, Dtype, Data string
	Shape                    []int
	View                     any
	Optional, found          bool
	AnyName                  bool     `json:"any_name"`
	AlsoThrough              []string `json:"also_through"`
	PartOf                   *int     `json:"part_of"`
}

type testCase struct {
	ID, Profile, Verdict, Path, Twin string
	Resource                         *string
	DataIn                           string `json:"data_in"`
	Tensors, Extras                  []row
}

var index struct {
	Format       int
	MarkVariable string `json:"mark_variable"`
	Profiles     map[string]string
	Cases        []testCase
}
var cases, known = map[string]testCase{}, map[string]string{}
var punctuation = regexp.MustCompile(`[^\pL\pN]`)

func TestCorpus(t *testing.T) {
	readJSON(t, "index.json", &index)
	list, err := os.ReadFile("known-failures.txt")
	if err != nil || index.Format != 1 || slices.ContainsFunc(profiles, func(p string) bool { return index.Profiles[p] == "" }) {
		t.Fatalf("it needs known-failures.txt, and an index of format 1 with the profiles %v: %v", profiles, err)
	}
	for _, c := range index.Cases {
		cases[c.ID] = c
	}
	for _, line := range regexp.MustCompile(`(?m)^\s*([^\s#]+/\S+)[ \t]+([\w|]+)`).FindAllStringSubmatch(string(list), -1) {
		if known[line[1]] = line[2]; cases[line[1]].ID == "" {
			t.Errorf("the known failure %s names no case", line[1])
		}
	}
	for _, c := range index.Cases {
		if slices.Contains(profiles, c.Profile) {
			t.Run(c.ID, func(t *testing.T) {
				got, want := outcome(t, c), cmp.Or(known[c.ID], "pass|skipped")
				if t.Log(c.ID, got); !slices.Contains(strings.Split(want, "|"), got) {
					t.Error("known-failures.txt says", want)
				}
			})
		}
	}
}

func outcome(t *testing.T, c testCase) (result string) {
	needs := func(level int) func(row) bool { return func(r row) bool { return need(r) == level } }
	if c.Resource != nil || !slices.ContainsFunc(cases[cmp.Or(c.Twin, c.ID)].Tensors, needs(2)) {
		return "skipped"
	} else if known[c.ID] == "crash" || known[c.ID] == "timeout" { // It might end the whole test.
		return known[c.ID]
	}
	mark := t.TempDir() + "/mark"
	t.Setenv(index.MarkVariable, mark)
	defer func() {
		if recover() != nil {
			result = "crash"
		}
		if _, err := os.Stat(mark); err == nil { // A function that the file names was run.
			result = "accepted"
		}
	}()
	switch tensors, err := Load(corpus + "/" + c.Path); {
	case err == nil && c.Verdict == "reject":
		return "accepted"
	case err == nil:
		return compare(t, c, tensors)
	case c.Twin != "" && outcome(t, cases[c.Twin]) == "pass":
		return "pass"
	case c.Twin != "" || c.Verdict == "either" || slices.ContainsFunc(c.Tensors, needs(1)):
		return "skipped"
	default:
		t.Log(err)
		return "refused"
	}
}

func compare(t *testing.T, c testCase, tensors []Tensor) string {
	rows, whole := slices.Concat(c.Tensors, c.Extras), struct{ Expect testCase }{c}
	if c.DataIn != "" {
		whole.Expect = testCase{}
		readJSON(t, c.DataIn, &whole)
	}
	named, spelled, all := map[string][]*row{}, map[string][]*row{}, []*row{}
	for i := range rows {
		r := &rows[i]
		if i < len(c.Tensors) {
			r.Data, named[r.Name] = whole.Expect.Tensors[i].Data, append(named[r.Name], r)
		}
		spelled[letters(r.Name)], all = append(spelled[letters(r.Name)], r), append(all, r)
	}
	delete(spelled, "")
	candidates := func(got Tensor) []*row {
		if named[got.Name] != nil {
			return named[got.Name]
		} else if among := spelled[letters(got.Name)]; among != nil {
			return among
		}
		return all
	}
	slices.SortStableFunc(tensors, func(a, b Tensor) int { return len(candidates(a)) - len(candidates(b)) })
	for _, got := range tensors {
		var best *row
		data := fmt.Sprintf("%x", got.Data)
		for _, r := range candidates(got) {
			again := slices.ContainsFunc(r.AlsoThrough, func(step string) bool { return strings.Contains(got.Name, step) })
			same := r.Dtype == got.Dtype && slices.Equal(r.Shape, got.Shape) && r.Data == data && r.View == nil
			if same && (r.AnyName || r.Name == got.Name) && (!r.found || again) && (best == nil || need(*r) > need(*best)) {
				best = r
			}
		}
		if best == nil {
			t.Logf("%q matches no tensor: %s %v %.80s", got.Name, got.Dtype, got.Shape, data)
			return "wrong"
		}
		best.found = true
	}
	worst := 0
	for i, r := range rows {
		parts := slices.DeleteFunc(slices.Clone(all), func(part *row) bool { return part.PartOf == nil || *part.PartOf != i })
		if !r.found && (len(parts) == 0 || slices.ContainsFunc(parts, func(part *row) bool { return !part.found })) {
			worst = max(worst, need(r))
		}
	}
	return []string{"pass", "skipped", "dropped"}[worst]
}

// need is 0 for a tensor that is optional, 1 for one beyond reach, and 2 for one that is required.
func need(r row) int {
	if r.Optional {
		return 0
	} else if slices.Contains(reach, r.Reach) {
		return 2
	}
	return 1
}

func letters(name string) string { return punctuation.ReplaceAllString(strings.ToLower(name), "") }

func readJSON(t *testing.T, path string, into any) {
	text, err := os.ReadFile(corpus + "/" + path)
	if err = cmp.Or(err, json.Unmarshal(text, into)); err != nil {
		t.Fatal(err)
	}
}
