// What a query finds. search.py writes SEARCH_ENTRIES, and MiniSearch scores them for each word.

"use strict";

const searchRanking = (() => {
  // Each kind's part of the site, and its weight.
  const KINDS = {
    message: ["manual", 2.3],
    manual: ["manual", 3],
    rule: ["specification", 3.3],
    opcode: ["specification", 3],
    dtype: ["specification", 3],
    reconstructor: ["specification", 2.5],
    specification: ["specification", 2.2],
    term: ["specification", 0.6],
    framework: ["results", 3],
    language: ["results", 3],
    loader: ["results", 0.7],
    writer: ["results", 0.7],
    case: ["cases", 0.35],
  };
  // Words that users and the pages use for one thing.
  const SYNONYMS = [
    "bf16 bfloat16", "fp16 half float16 f16", "fp32 float32 f32", "fp64 double float64 f64", "fp8 float8", "fp4 float4",
    "corrupt damaged broken", "truncated cut incomplete interrupted", "tied tie tying shared alias",
    "gpu cuda", "mac macos apple mps", "old legacy", "jit torchscript", "dcp distributed distcp", "checksum crc crc32",
    "safe secure security", "malicious hostile untrusted malware virus unsafe exploit", "big large huge", "ram memory",
    "convert conversion extract", "list ls inspect view", "check verify validate", "folder directory", "dtype datatype",
    "mmap lazy mapped", "ddp dataparallel", "hf huggingface transformers", "js javascript",
    "go golang", "cpp libtorch", "pytorch torch", "spec specification", "install pip installation", "write save",
    "read load open", "remove strip", "speed fast slow performance", "loader reader parser", "shrink reduce minimize",
    "pt pth ckpt checkpoint", "refuse reject", "test score", "ci continuous", "quantized quantised", "gb gib", "mb mib", "bomb limit",
    "version release", "tensors weights",
  ];
  const FILLERS = `a about an and any are as at be by can could do does for from get has have how i if in into is it its
    me my of on or our s should so t that the there this to use using was we what when where which why will with you your`;
  // Pages that few users are looking for.
  const ASIDE = /^docs\/(changelog|contributing|measurements)\./;
  const MOST_WORDS = 24;
  const WORD = /[\p{L}\p{N}]+/gu;
  // An exception's name, as Python prints it ahead of the message.
  const EXCEPTION = /\w*(?:Error|Exception)(?::|$)/g;

  const words = (text) => text.toLowerCase().replaceAll("c++", "cpp").replaceAll("byteorder", "byte order")
    .replace(/\b(\d+)(?=[kmgt]i?b\b)/g, "$1 ").match(WORD) ?? [];
  const stem = (word) => word.toLowerCase()
    .replace(/^0?x(?=[0-9a-f]{2}$)/, "")
    .replace(/(?<=..)ie[sd]$/, "y")
    .replace(/(?<=..[^su])s$|(?<=endian)ness$/, "")
    .replace(/(?<=^[a-z]{3,})(?:at)?(?:ion|ing|ed|e)$/, "")
    .replace(/(?<=..([gmnpt]))\1$/, "");
  const pairs = (list) => (list.length === 1 ? list : list.slice(1).map((word, at) => `${list[at]} ${word}`));

  const fillers = new Set(words(FILLERS));
  const synonyms = SYNONYMS.map((group) => words(group).map(stem));
  const usual = new Map(synonyms.flatMap((group) => group.map((term) => [term, group[0]])));
  const phrase = (text) => ` ${words(text).map(stem).filter((term) => !fillers.has(term)).map((term) => usual.get(term) ?? term).join(" ")} `;
  const entries = SEARCH_ENTRIES.map(([kind, title, text, place, url, quotes], id) => ({ id, kind, title, text, place, url, quotes }));
  // Each stem as the pages spell it.
  const spellings = new Map();
  const stems = new Map();
  function indexed(word) {
    if (!stems.has(word)) {
      stems.set(word, stem(word));
      spellings.set(stem(word), spellings.get(stem(word)) ?? word);
    }
    return stems.get(word);
  }
  const index = new MiniSearch({ fields: ["title", "text", "place"], tokenize: words, processTerm: indexed });
  index.addAll(entries);
  const lookUp = (term, options) => index.search(term, { processTerm: (same) => same, boost: { title: 2, place: 0.3 }, ...options });

  // The rows whose message is in the text. Releases reword a little, so most pairs of neighbouring words are enough.
  // Of whole matches the last comes first, since torch ends with the most exact cause.
  function quotedMessages(query) {
    const said = ` ${words(query).join(" ")} `;
    const matches = entries.flatMap((entry) => entry.quotes.map((quote) => {
      const places = quote.split(" ... ").flatMap((part) => pairs(words(part))).map((pair) => said.lastIndexOf(` ${pair} `));
      const found = places.filter((place) => place >= 0);
      return { ...entry, terms: [], share: found.length / places.length, end: found.at(-1), size: found.length };
    }));
    return matches
      .filter(({ share }) => share >= 0.6)
      .sort((one, other) => other.share - one.share || other.end - one.end || other.size - one.size);
  }

  // One word's hits: as it is typed or as a synonym, else as the start of a word, else in the nearest spelling.
  function wordHits(word, mayRespell) {
    const term = stem(word);
    const others = synonyms.filter((group) => group.includes(term)).flat().filter((other) => other !== term);
    const own = lookUp(term);
    // A rare synonym must not outrank the word itself.
    const ceiling = own[0]?.score ?? Infinity;
    const borrowed = others.map((other) => lookUp(other)).flatMap((hits) =>
      hits.map((hit) => ({ ...hit, score: hit.score * 0.7 * Math.min(1, ceiling / hits[0].score) })));
    if (own.length + borrowed.length > 0) return { word, hits: [...own, ...borrowed] };
    const begun = word.length > 2 ? lookUp(word, { prefix: true }) : [];
    if (begun.length > 0 || !mayRespell || !/^\p{L}{5,30}\d*$/u.test(word)) return { word, hits: begun };
    for (const fuzzy of word.length > 5 ? [1, 2] : [1]) {
      const near = [term, word].flatMap((form) => lookUp(form, { fuzzy })).flatMap((hit) => hit.terms).filter((other) => other[0] === word[0]);
      const [best] = [...new Set(near)].map((other) => lookUp(other)).sort((one, other) => other.length - one.length);
      if (best) return { word, hits: best, respelled: spellings.get(best[0].terms[0]) };
    }
    return { word, hits: [] };
  }

  // An entry that is called just what was asked for comes first, then one that has the words side by side.
  function closeness(entry, query, asked) {
    entry.phrases ??= [entry.title, entry.text.split(/[.;] /)[0], entry.text].map(phrase);
    const [title, opening, text] = entry.phrases;
    // An option or a function, whose punctuation tells it from plain words.
    if (/^[-_]/.test(query) && entry.title.split(/[.=, ]/).includes(query)) return 50;
    if (query.startsWith("-") && entry.text.split(/[.=, ]/).includes(query)) return 25;
    if (asked.trim() === "") return 1;
    if (entry.title === query && /[./]/.test(query)) return 1000;
    if (title === asked) return 6;
    const isAmong = (some, all) => some.trim().split(" ").every((term) => all.includes(` ${term} `));
    if (isAmong(asked, title) && isAmong(title, asked)) return 5;
    if (title.includes(asked) || opening.includes(asked)) return 3;
    if (text.includes(asked)) return 2;
    const neighbours = pairs(asked.trim().split(" "));
    return 1 + neighbours.filter((pair) => title.includes(` ${pair} `) || text.includes(` ${pair} `)).length / neighbours.length;
  }

  // The top of a page counts for more, and a plain row of a table for less.
  function standing({ kind, title, place, url }) {
    return KINDS[kind][1] * (title === place ? 1.4 : 1) * (url.includes("#row-") ? 0.6 : 1) * (ASIDE.test(url) ? 0.4 : 1);
  }

  // No word is required, but an entry loses much for each that it lacks, and most for a rare one. Titles count more.
  function ranked(byWord, query, isError) {
    const rarity = ({ hits }) => Math.log(1 + entries.length / new Set(hits.map(({ id }) => id)).size);
    const found = new Map();
    let whole = 0;
    for (const word of byWord.filter(({ hits }) => hits.length > 0)) {
      const [weight, counted] = [rarity(word), new Set()];
      whole += weight;
      for (const { id, score, terms, match } of word.hits.sort((one, other) => other.score - one.score)) {
        const sum = found.get(id) ?? found.set(id, { score: 0, covered: 0, terms: [] }).get(id);
        sum.terms.push(...terms);
        if (counted.has(id)) continue;
        counted.add(id);
        sum.score += score;
        sum.covered += weight * (match[terms[0]].includes("title") ? 1.3 : 1);
      }
    }
    const respelled = new Map(byWord.map(({ word, respelled }) => [word, respelled]));
    const asked = phrase(words(query).map((word) => respelled.get(word) ?? word).join(" "));
    return [...found].map(([id, { score, covered, terms }]) => {
      const entry = entries[id];
      const weight = standing(entry) * (isError && entry.kind === "message" ? 4 : 1);
      return { ...entry, terms, score: score * (covered / whole) ** 1.5 * weight * closeness(entry, query, asked) };
    });
  }

  // Each further result from one page counts for less, so that the first few are not all alike.
  function varied(results) {
    const byScore = (one, other) => other.score - one.score;
    const earlier = new Map();
    for (const result of results.sort(byScore)) {
      const page = ["case", "message"].includes(result.kind) ? result.kind : result.url.split("#")[0];
      earlier.set(page, (earlier.get(page) ?? -1) + 1);
      result.score *= 0.75 ** Math.min(earlier.get(page), 3);
    }
    return results.sort(byScore);
  }

  function search(query, part) {
    const messages = quotedMessages(query);
    // Of a traceback, only the words of its last exception count.
    const exception = [...query.matchAll(EXCEPTION)].at(-1);
    const gist = query.slice(exception?.index ?? 0).split(/\s+/).slice(0, 2 * MOST_WORDS).join(" ");
    const telling = words(gist).filter((word) => !fillers.has(word));
    const chosen = [...new Set(telling.length > 0 ? telling : words(gist))].slice(0, MOST_WORDS);
    const isError = Boolean(exception) || messages.length > 0;
    const answered = exception && messages[0]?.share === 1;
    const byWord = answered ? [] : chosen.map((word) => wordHits(word, !isError));
    const seen = new Set();
    return {
      results: [...messages, ...varied(ranked(byWord, gist, isError))]
        .filter(({ id, kind }) => (!part || KINDS[kind][0] === part) && !seen.has(id) && seen.add(id)),
      respelled: byWord.filter(({ respelled }) => respelled).map(({ word, respelled }) => [word, respelled]),
      absent: isError ? [] : byWord.filter(({ hits }) => hits.length === 0).map(({ word }) => word),
      unknownError: messages.length === 0 && /Traceback|File "/.test(query),
    };
  }

  return { WORD, stem, search };
})();
