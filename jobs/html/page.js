// Sorts a table by the column whose heading is clicked.
for (const heading of document.querySelectorAll(".sortable th")) heading.onclick = () => {
  const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  const body = heading.closest("table").tBodies[0];
  const collator = new Intl.Collator(undefined, {numeric: true});
  const compare = heading.classList.contains("text")
      ? (a, b) => collator.compare(a.textContent, b.textContent)
      : (a, b) => a.dataset.value - b.dataset.value;
  const getCell = row => row.cells[heading.cellIndex];
  body.append(...[...body.rows].sort((a, b) => sign * compare(getCell(a), getCell(b))));
};

// Sets a matrix cell's tooltip on hover. A title on every cell would multiply the page size.
for (const body of document.querySelectorAll(".matrix tbody")) body.onmouseover = ({target}) => {
  const cell = target.closest("td, th");
  if (!cell) return;
  const row = cell.parentNode.cells[0].textContent;
  const column = cell.closest("table").rows[0].cells[cell.cellIndex].textContent;
  cell.title = cell.cellIndex ? `${row} \u2192 ${column}: ${cell.textContent || 0}` : row;
};
