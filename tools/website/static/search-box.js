// The search box of every page. The query goes after the "#", which a browser does not send to the host: a pasted
// error has the user's paths in it, and may be longer than a host allows.

"use strict";

document.querySelector(".sidebar-search-container")?.addEventListener("submit", (event) => {
  event.preventDefault();
  const query = new URLSearchParams({ q: event.target.elements.q.value });
  location.href = `${event.target.action.split("#")[0].replace(/[^/]*$/, "search.html")}#${query}`;
});
