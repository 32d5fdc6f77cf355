// The page that opens a file. What comes from the file is only ever put into text nodes.

(() => {
  const $ = (id) => document.getElementById(id);
  const ROOT = $("opener").dataset.root, RULES = JSON.parse($("opener").dataset.rules);
  const ROWS_AT_ONCE = 200, ROWS_OPEN_AT_FIRST = 100, ANNOTATED_UNASKED = 2 ** 24;

  function element(tag, properties, ...children) {
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children);
    return made;
  }
  const link = (place, ...text) => (place ? element("a", { href: ROOT + place, target: "_blank" }, ...text) : element("span", {}, ...text));
  const notice = (text) => element("p", { className: "notice" }, text);
  const waiting = () => element("p", { className: "quiet" }, "Reading…");

  // A worker, which answers requests in order. Python cannot be interrupted, so to cancel is to stop it.
  class Python {
    constructor(onProgress = () => {}) {
      this.pending = [];
      this.worker = new Worker(`${ROOT}_static/open-worker.js`, { type: "module" });
      this.worker.onerror = () => this.fail("Python did not start");
      this.worker.onmessage = ({ data }) => {
        if (data.progress) onProgress(data.progress);
        else if (data.reply) this.pending.shift()?.resolve(data.reply);
        else this.fail(data.failure);
      };
    }
    ask(request, argument = "") {
      if (this.failure) return Promise.resolve(this.failure);
      this.worker.postMessage({ request, argument });
      return new Promise((resolve) => this.pending.push({ request, resolve }));
    }
    fail(cause) {
      this.failure = { error: `This browser could not finish (${cause}). Open the file again, or install ptformat and run the command.` };
      this.pending.forEach(({ resolve }) => resolve(this.failure));
      this.stop();
    }
    stop() {
      this.worker.terminate();
      this.pending = [];
    }
    get isFree() {
      return !this.failure && this.pending.every(({ request }) => request === "start");
    }
  }

  let python, checker, input, tree;

  // The answer and the findings

  function showAnswer({ verdict, tone, lines }) {
    const facts = element("dl", { className: "facts" });
    for (const { title, text, code } of lines) {
      if (title || !facts.lastChild) facts.append(element("dt", {}, title), element("dd"));
      facts.lastChild.append(code ? element("pre", { tabIndex: 0 }, code) : element("p", {}, text));
    }
    $("answer").replaceChildren(element("div", { className: `verdict ${tone}` }, element("p", { className: "lead" }, verdict), facts));
  }

  function showFindings({ summary, groups, whole }) {
    const items = groups.map(({ severity, rule, messages }) => element("li", {},
      element("span", { className: `outcome ${severity === "error" ? "wrong" : "invalid"}` }, severity), " ",
      link(RULES[rule], element("code", {}, rule)), ...messages.map((message) => element("p", {}, message))));
    const words = groups.length ? `${summary}.` : "None.";
    const extent = whole ? "The whole file was checked." : "The weights have not been read yet.";
    $("findings").replaceChildren(element("p", {}, `${words} ${extent}`), element("ul", {}, ...items));
    $("crcs").hidden = whole;
  }

  async function answer() {
    stopChecking();
    $("crcs").hidden = true;
    for (const id of ["answer", "findings"]) $(id).replaceChildren(waiting());
    const reply = await python.ask("answer", $("release").value);
    if (reply.error) return ["answer", "findings"].forEach((id) => $(id).replaceChildren(notice(reply.error)));
    showAnswer(reply);
    showFindings(reply.check);
  }

  function stopChecking(words = "") {
    checker?.stop();
    $("check").hidden = false;
    $("cancel").hidden = $("progress").hidden = true;
    $("checked").textContent = words;
  }

  // In a worker of its own, so that the rest of the page works meanwhile, and after a cancel.
  async function checkEverything() {
    $("check").hidden = true;
    $("cancel").hidden = $("progress").hidden = false;
    $("progress").removeAttribute("value");
    $("checked").textContent = "Starting…";
    checker = new Python(({ done, total }) => {
      $("progress").value = done / (total || 1);
      $("checked").textContent = `${Math.round(done / 1e6).toLocaleString("en")} of ${Math.round(total / 1e6).toLocaleString("en")} MB`;
    });
    checker.ask("open", input);
    const reply = await checker.ask("check", $("release").value);
    stopChecking(reply.error);
    if (!reply.error) showFindings(reply);
  }

  // The values. A node is [name, text, children], and gets its elements only when it comes into view.

  function appendRows(holder, nodes, room, start = 0) {
    const end = start + ROWS_AT_ONCE, shown = nodes.slice(start, end);
    room.left -= shown.length;
    holder.append(...shown.map((node) => row(node, room)));
    if (end >= nodes.length) return;
    const more = element("button", { type: "button" }, `Show more (${(nodes.length - end).toLocaleString("en")} left)`);
    more.onclick = () => (more.remove(), appendRows(holder, nodes, { left: 0 }, end));
    holder.append(more);
  }

  function row([name, text, children], room) {
    const words = [element("b", {}, name), " ", element("span", {}, text)];
    if (!children.length) return element("p", {}, ...words);
    const inside = element("div"), branch = element("details", {}, element("summary", {}, ...words), inside);
    branch.ontoggle = () => inside.firstChild || appendRows(inside, children, { left: 0 });
    if (children.length <= room.left) {
      branch.open = true;
      appendRows(inside, children, room);
    }
    return branch;
  }

  function matches(nodes, words, prefix = "", found = []) {
    for (const [name, text, children] of nodes) {
      const line = `${prefix}${name} ${text}`.toLowerCase();
      if (words.every((word) => line.includes(word))) found.push([prefix + name, text, []]);
      matches(children, words, `${prefix}${name}.`, found);
    }
    return found;
  }

  function showTree() {
    if (!tree) return;
    const words = $("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
    const top = tree[2].length ? tree[2] : [tree], nodes = words.length ? matches(top, words) : top;
    const box = element("div", { className: "tree", tabIndex: 0 });
    if (words.length) box.append(element("div", { className: "quiet" }, `${nodes.length.toLocaleString("en")} found`));
    else if (tree[2].length) box.append(element("div", { className: "quiet" }, tree[1]));
    appendRows(box, nodes, { left: ROWS_OPEN_AT_FIRST });
    $("values").replaceChildren(box);
  }

  async function list() {
    tree = null;
    $("filter").value = $("total").textContent = $("warnings").textContent = "";
    $("values").replaceChildren(waiting());
    const reply = await python.ask("values");
    $("filter").hidden = Boolean(reply.error);
    if (reply.error) return $("values").replaceChildren(notice(reply.error));
    tree = reply.tree;
    $("total").textContent = reply.total;
    $("warnings").replaceChildren(...reply.warnings.map(notice));
    showTree();
  }

  // The bytes

  function section({ title, kind, complete, pieces }) {
    const lines = element("div", { className: "bytes", tabIndex: 0 });
    lines.style.setProperty("--digits", `${String(pieces.at(-1)?.offset).length}ch`);
    const summary = element("summary", {}, kind === "pickle" ? `pickle: ${title}` : title);
    const line = ({ offset, head, label, value, depth, place }) => element("p", {},
      element("i", {}, offset), element("samp", {}, head),
      element("span", {}, "  ".repeat(Math.min(depth, 8)),
        link(place && `spec/${place}`, kind === "pickle" || !depth ? element("b", {}, label) : label), `  ${value}`));
    const ontoggle = () => lines.firstChild || lines.append(...pieces.map(line), complete ? "" : "… and more");
    return element("details", { className: "annotated", ontoggle }, summary, lines);
  }

  async function annotate() {
    $("annotate").hidden = true;
    $("sections").replaceChildren(waiting());
    const reply = await python.ask("sections", $("member").value);
    $("sections").replaceChildren(...(reply.error ? [notice(reply.error)] : reply.sections.map(section)));
    $("sections").querySelector("details")?.setAttribute("open", "");
  }

  // The fields of a damaged archive are found by searching all of it, so a large file waits for the button.
  function offerBytes() {
    $("annotate").hidden = false;
    $("sections").replaceChildren();
    if (input.files[$("member").selectedIndex].data.size <= ANNOTATED_UNASKED) return annotate();
  }

  // Taking files. Each is { name, data }, and its name has the folders above it.

  async function open(files) {
    if (!files.length) return void ($("status").textContent = "There is no file in that.");
    const tops = new Set(files.map(({ name }) => name.split("/")[0]));
    if (tops.size > 1) return open(files.map(({ name, data }) => ({ name: `files/${name}`, data })));
    input = { path: [...tops][0], files: files.sort((a, b) => a.name.localeCompare(b.name)) };
    if (!python.isFree) {
      python.stop();
      python = new Python();
    }
    $("status").textContent = `Reading ${input.path}…`;
    $("opened").hidden = false;
    $("opened").ariaBusy = "true";
    $("member").replaceChildren(...files.map(({ name }) => new Option(name, name)));
    $("member").selectedIndex = files.reduce((best, { data }, at) => (data.size > files[best].data.size ? at : best), 0);
    $("member").hidden = files.length === 1;
    python.ask("open", input);
    await Promise.all([list(), answer(), offerBytes()]);
    $("status").textContent = "";
    $("opened").ariaBusy = "false";
  }

  async function filesIn(entry) {
    if (entry.isFile) return [{ name: entry.fullPath.slice(1), data: await new Promise((...ends) => entry.file(...ends)) }];
    const reader = entry.createReader(), entries = [];
    for (let some; (some = await new Promise((...ends) => reader.readEntries(...ends))).length; ) entries.push(...some);
    return (await Promise.all(entries.map(filesIn))).flat();
  }

  function dropped(item) {
    const entry = item.webkitGetAsEntry(), data = item.getAsFile();
    return entry?.isDirectory ? filesIn(entry) : data ? [{ name: data.name, data }] : [];
  }

  async function sample(name) {
    const response = await fetch(`${ROOT}_static/open/samples/${name}`);
    if (!response.ok) throw new Error(`the site has no ${name}`);
    return { name, data: await response.blob() };
  }

  function openWhenRead(promises) {
    Promise.all(promises).then((files) => open(files.flat()), (error) => ($("status").textContent = `It could not be read: ${error.message}`));
  }

  if (location.protocol === "file:") return void ($("unserved").hidden = false);
  $("chooser").hidden = false;
  $("status").textContent = "Starting Python…";
  python = new Python();
  python.ask("start").then(({ error }) => input || ($("status").textContent = error ?? "Ready."));

  for (const picker of [$("pick-file"), $("pick-folder")]) {
    picker.onchange = () => {
      open([...picker.files].map((data) => ({ name: data.webkitRelativePath || data.name, data })));
      picker.value = "";
    };
  }
  for (const button of $("samples").children) button.onclick = () => openWhenRead(JSON.parse(button.dataset.files).map(sample));
  for (const type of ["dragover", "dragleave", "drop"]) {
    document.addEventListener(type, (event) => {
      if (!event.dataTransfer.types.includes("Files")) return;
      event.preventDefault();
      $("drop").classList.toggle("over", type === "dragover");
      if (type === "drop") openWhenRead([...event.dataTransfer.items].map(dropped));
    });
  }
  $("release").onchange = () => input && answer();
  $("filter").oninput = showTree;
  $("check").onclick = checkEverything;
  $("cancel").onclick = () => stopChecking("Cancelled.");
  $("member").onchange = offerBytes;
  $("annotate").onclick = annotate;
})();
