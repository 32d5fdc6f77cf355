// A copy button drops the last line break of a block, which a file that is pasted from it needs. This puts it back.
// The button copies through a textarea that it adds to the body for a moment.

"use strict";

document.addEventListener("copy", (event) => {
  if (!event.target.matches?.("body > textarea[readonly]")) return;
  event.clipboardData.setData("text/plain", `${event.target.value}\n`);
  event.preventDefault();
});
