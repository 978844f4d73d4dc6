"use strict";

const isNumber = (text) => text.trim() !== "" && !Number.isNaN(Number(text));

function compare(a, b) {
  return isNumber(a) && isNumber(b) ? a - b : a.localeCompare(b, "en", { numeric: true });
}

function sortBy(header) {
  const direction = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const each of header.parentElement.cells) each.removeAttribute("aria-sort");
  header.setAttribute("aria-sort", direction > 0 ? "ascending" : "descending");

  const body = header.closest("table").tBodies[0];
  const value = (row) => row.cells[header.cellIndex].dataset.value;
  const rows = [...body.rows];
  const filled = rows.filter((row) => value(row) !== undefined);
  filled.sort((a, b) => direction * compare(value(a), value(b)));
  body.append(...filled, ...rows.filter((row) => value(row) === undefined));
}

for (const button of document.querySelectorAll(".sortable th button")) {
  button.addEventListener("click", () => sortBy(button.parentElement));
}
