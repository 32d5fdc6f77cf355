// Runs in_browser.py under Pyodide. The visitor's files are mounted, not copied, so only the bytes asked for are read.

import { loadPyodide } from "./open/pyodide.mjs";

const FOLDER = "/visitor";
const PROGRESS_EVERY_MS = 100;
const BLOCK = 2 ** 16, MOST_BLOCKS = 512;

const blocks = new Map();
const bytesOf = (file, start, length) => new Uint8Array(new FileReaderSync().readAsArrayBuffer(file.slice(start, start + length)));

function blockAt(node, start) {
  const key = `${node.id} ${start}`;
  if (!blocks.has(key)) blocks.set(key, bytesOf(node.contents, start, BLOCK));
  if (blocks.size > MOST_BLOCKS) blocks.delete(blocks.keys().next().value);
  return blocks.get(key);
}

// In place of WORKERFS's own. Each read is a slow trip to another process, so short ones share blocks.
function read({ node }, buffer, offset, length, position) {
  const end = Math.min(position + length, node.size);
  let at = position;
  while (at < end) {
    const skipped = at % BLOCK;
    const bytes = length > BLOCK ? bytesOf(node.contents, at, end - at) : blockAt(node, at - skipped).subarray(skipped, skipped + end - at);
    if (!bytes.length) break;
    buffer.set(bytes, offset + (at - position));
    at += bytes.length;
  }
  return at - position;
}

async function start() {
  const packages = fetch(new URL("open/packages.zip", import.meta.url)).then((response) => response.arrayBuffer());
  const pyodide = await loadPyodide();
  pyodide.unpackArchive(await packages, "zip", { extractDir: pyodide.runPython("import site; site.getsitepackages()[0]") });
  pyodide.FS.filesystems.WORKERFS.stream_ops.read = read;
  pyodide.FS.mkdir(FOLDER);
  // Python would look for modules in the current folder, which will be the visitor's.
  pyodide.runPython("import sys; sys.path[:] = filter(None, sys.path)");
  return { FS: pyodide.FS, Opened: pyodide.pyimport("in_browser").Opened };
}

const started = start();
let opened = null, isMounted = false, lastProgress = 0;

function progress(done, total) {
  if (performance.now() - lastProgress < PROGRESS_EVERY_MS) return;
  lastProgress = performance.now();
  postMessage({ progress: { done, total } });
}

function open({ FS, Opened }, { path, files }) {
  opened?.destroy();
  opened = null;
  blocks.clear();
  FS.chdir("/");
  if (isMounted) FS.unmount(FOLDER);
  FS.mount(FS.filesystems.WORKERFS, { blobs: files }, FOLDER);
  isMounted = true;
  FS.chdir(FOLDER);
  opened = Opened(path, files.some((file) => file.data.size >= 2 ** 31), progress);
}

onmessage = async ({ data: { request, argument } }) => {
  try {
    const python = await started;
    if (request === "open") open(python, argument);
    postMessage({ reply: ["start", "open"].includes(request) ? {} : JSON.parse(opened.reply(request, argument)) });
  } catch (error) {
    postMessage({ failure: String(error.message ?? error).trim().split("\n").pop() });
  }
};
