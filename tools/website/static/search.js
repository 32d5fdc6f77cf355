// The search page. search.py writes SEARCH_ENTRIES, and MiniSearch matches and scores them.

"use strict";

(() => {
  const AT_ONCE = 30;
  const EXCERPT = 240;
  // Each kind's part of the site, and its weight: normative text comes first.
  const KINDS = {
    rule: ["specification", 4],
    opcode: ["specification", 4],
    dtype: ["specification", 4],
    reconstructor: ["specification", 3],
    term: ["specification", 0.8],
    specification: ["specification", 2],
    manual: ["manual", 1.3],
    framework: ["results", 2],
    loader: ["results", 0.6],
    writer: ["results", 0.6],
    case: ["cases", 0.4],
  };
  const WORD = /[\p{L}\p{N}]+/gu;

  const stem = (word) => word.toLowerCase().replace(/(?<=..[^su])s$|(?<=endian)ness$/, "");
  const words = (text) => text.match(WORD) ?? [];
  const phrase = (text) => ` ${words(text).map(stem).join(" ")} `;

  const entries = SEARCH_ENTRIES.map(([kind, title, text, place, url], id) => ({ id, kind, title, text, place, url }));
  const index = new MiniSearch({ fields: ["title", "text"], tokenize: words, processTerm: stem });
  index.addAll(entries);

  // An entry that is called just what was asked for comes first, then one that has the words side by side.
  function closeness(entry, query) {
    const [title, asked] = [phrase(entry.title), phrase(query)];
    // An option or a function, whose punctuation tells it from plain words.
    if (/^[-_]/.test(query) && entry.title.split(/[.=, ]/).includes(query)) return 50;
    if (query.startsWith("-") && entry.text.split(/[.=, ]/).includes(query)) return 25;
    if (title === asked) return entry.kind === "case" ? 1000 : 6;
    if (title.includes(asked) || phrase(entry.text.split(". ")[0]).includes(asked)) return 3;
    return phrase(entry.text).includes(asked) ? 2 : 1;
  }

  function search(query, part) {
    const options = { combineWith: "AND", boost: { title: 2 }, prefix: (word) => word.length > 2 };
    const exact = index.search(query, options);
    const found = exact.length > 0 ? exact : index.search(query, { ...options, fuzzy: 0.2 });
    return found
      .map(({ id, score, terms }) => ({ ...entries[id], terms, score }))
      .filter((result) => !part || KINDS[result.kind][0] === part)
      .map((result) => ({ ...result, score: result.score * KINDS[result.kind][1] * closeness(result, query) }))
      .sort((one, other) => other.score - one.score);
  }

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function marked(text, terms) {
    return text.split(/([\p{L}\p{N}]+)/u).map((piece) => (terms.includes(stem(piece)) ? element("mark", {}, piece) : piece));
  }

  function excerpt({ text, terms }) {
    const first = [...text.matchAll(WORD)].find(([word]) => terms.includes(stem(word)))?.index ?? 0;
    const start = first < EXCERPT - 60 ? 0 : text.indexOf(" ", first - 80) + 1;
    const end = text.indexOf(" ", start + EXCERPT);
    return (start > 0 ? "… " : "") + (end < 0 ? text.slice(start) : `${text.slice(start, end)} …`);
  }

  function item(result) {
    const place = result.place && result.place !== result.title ? ` · ${result.place}` : "";
    return element(
      "li",
      {},
      element("a", { href: result.url }, ...marked(result.title, result.terms)),
      element("small", {}, result.kind + place),
      element("p", {}, ...marked(excerpt(result), result.terms)),
    );
  }

  const [form, count, list, more] = ["form", "count", "results", "more"].map((id) => document.getElementById(`search-${id}`));
  let results = [];

  function showMore() {
    list.append(...results.slice(list.children.length, list.children.length + AT_ONCE).map(item));
    more.hidden = list.children.length === results.length;
  }

  function update() {
    const query = form.elements.q.value.trim();
    results = search(query, form.elements.in.value);
    const some = `${results.length.toLocaleString("en")} result${results.length === 1 ? "" : "s"}`;
    count.textContent = !query ? "" : results.length > 0 ? some : `Nothing matches “${query}”. Try fewer words.`;
    list.replaceChildren();
    showMore();
    history.replaceState(null, "", `?${new URLSearchParams(new FormData(form))}`);
  }

  const asked = new URLSearchParams(location.search);
  for (const field of form.elements) field.value = asked.get(field.name) ?? "";
  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  update();
})();
