// Filters for the generated tables. The choices are kept in the address, so that a filtered view can be linked to.
//
// A search field matches a row's text and its data-words. A field whose name begins with "column" keeps one column.
// Any other field matches a word in the data attribute of that name, on the row or on one of its visible cells.

"use strict";

function matches(row, field) {
  if (field.type === "search") {
    const text = [row.dataset.words, ...[...row.cells].map((cell) => cell.textContent)].join(" ").toLowerCase();
    return field.value.toLowerCase().split(/\s+/).every((word) => text.includes(word));
  }
  return [row, ...row.cells].some(
    (part) => (part === row || !part.hidden) && (part.dataset[field.name] ?? "").split(" ").includes(field.value),
  );
}

function apply(form, fields) {
  const table = document.getElementById(form.dataset.table);
  const chosen = fields.filter((field) => field.value);
  const column = chosen.find((field) => field.name.startsWith("column"));
  for (const cell of table.querySelectorAll("[data-column]")) {
    cell.hidden = column !== undefined && cell.dataset.column !== column.value;
  }
  const rows = [...table.tBodies[0].rows];
  for (const row of rows) {
    row.hidden = !chosen.every((field) => field === column || matches(row, field));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  form.querySelector("output").value = `${shown} of ${rows.length}`;
  form.querySelector(".nothing").hidden = shown > 0;
  table.hidden = shown === 0;
}

function remember(fields) {
  const address = new URL(location.href);
  for (const field of fields) {
    if (field.value) address.searchParams.set(field.name, field.value);
    else address.searchParams.delete(field.name);
  }
  history.replaceState(null, "", address);
}

function restore(field, value) {
  // A value that no row has gives an empty table, and not a full one.
  if (field.options && ![...field.options].some((option) => option.value === value)) {
    field.add(new Option(value, value));
  }
  field.value = value;
}

for (const form of document.querySelectorAll("form[data-table]")) {
  const fields = [...form.querySelectorAll("[name]")];
  const asked = new URLSearchParams(location.search);
  const update = () => {
    apply(form, fields);
    remember(fields);
  };
  for (const field of fields) restore(field, asked.get(field.name) ?? "");
  form.addEventListener("input", update);
  form.addEventListener("reset", () => setTimeout(update));
  form.addEventListener("submit", (event) => event.preventDefault());
  form.hidden = false;
  apply(form, fields);
}
