// The search page. search-ranking.js finds the results, and this shows them.

"use strict";

(() => {
  const AT_ONCE = 30;
  const EXCERPT = 300;
  const { WORD, stem, search } = searchRanking;

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }

  function marked(text, terms) {
    return text.split(/([\p{L}\p{N}]+)/u).map((piece) => (terms.includes(stem(piece)) ? element("mark", {}, piece) : piece));
  }

  // The passage that has most of the query's words. A message's cause and remedy are shown whole.
  function excerpt({ kind, text, terms }) {
    if (kind === "message") return text;
    const hits = [...text.matchAll(WORD)].map((hit) => [hit.index, stem(hit[0])]).filter(([, term]) => terms.includes(term));
    const variety = (from) => new Set(hits.filter(([at]) => at >= from && at < from + EXCERPT - 80).map(([, term]) => term)).size;
    const first = hits.reduce((best, [at]) => (variety(at) > variety(best) ? at : best), 0);
    const start = first < 80 ? 0 : text.indexOf(" ", first - 80) + 1;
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

  function summary(query, { respelled, absent, unknownError }) {
    const quoted = (text) => `“${text.length > 80 ? `${text.slice(0, 80)}…` : text}”`;
    if (results.length === 0) return `Nothing matches ${quoted(query)}. Try other words.`;
    const total = `${results.length.toLocaleString("en")} result${results.length === 1 ? "" : "s"}.`;
    if (unknownError) return `${total} The table of messages lacks this error. Run “ptformat explain” on your file.`;
    return [
      total,
      ...respelled.map(([typed, used]) => `Searched for ${quoted(used)} instead of ${quoted(typed)}.`),
      absent.length > 0 ? `No page has ${quoted(absent.join(", "))}.` : "",
    ].join(" ").trim();
  }

  function update() {
    const query = form.elements.q.value.trim();
    const answer = search(query, form.elements.in.value);
    results = answer.results;
    count.textContent = query && summary(query, answer);
    list.replaceChildren();
    showMore();
    history.replaceState(null, "", `${location.pathname}#${new URLSearchParams(new FormData(form))}`);
  }

  function readAddress() {
    const asked = new URLSearchParams(location.hash.slice(1) || location.search);
    // A field drops line breaks, which would join words.
    for (const field of form.elements) field.value = (asked.get(field.name) ?? "").replace(/\s+/g, " ");
    update();
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  more.addEventListener("click", showMore);
  addEventListener("hashchange", () => location.hash.startsWith("#q=") && readAddress());
  readAddress();
})();
