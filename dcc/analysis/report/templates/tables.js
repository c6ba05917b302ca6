
const MOST_LINES_SHOWN = 500;

// Strings among the children become text, never markup.
function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const aside = (text) => element("p", { className: "aside" }, text);
const counted = (number) => number.toLocaleString("en");
const termOf = (heading) => (heading.startsWith("p(") ? "p(value)" : heading);
const isTiny = (value) => typeof value === "number" && value !== 0 && Math.abs(value) < 1e-3;
const formatted = (value) => (isTiny(value) ? value.toExponential(1) : String(value));

function compare(one, other) {
  if (typeof one === "number" && typeof other === "number") return one - other;
  return String(one).localeCompare(String(other), "en", { numeric: true });
}

// It sorts and filters. `advice` says where any lines beyond those of the page are.
function sortableTable({ headings, lines, size }, advice, onChoose) {
  const body = element("tbody"), status = aside(""), sorted = [...lines];
  const filter = element("input", { type: "search", placeholder: "Filter", ariaLabel: "Filter", oninput: fill });
  const classes = headings.map((_, column) => (typeof lines[0][column] === "string" ? "text" : ""));
  const heads = headings.map((heading, column) =>
    element("th", { title: TERMS[termOf(heading)] ?? "", className: classes[column] },
      element("button", { onclick: () => sortBy(column) }, heading)));

  function sortBy(column) {
    const sign = heads[column].getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[column].setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    sorted.sort((one, other) => sign * compare(one[column], other[column]));
    fill();
  }

  function row(line) {
    const made = element("tr", {}, ...line.map((value, column) => element("td", { className: classes[column] }, formatted(value))));
    const choose = () => onChoose(Object.fromEntries(headings.map((heading, column) => [heading, line[column]])));
    if (onChoose) Object.assign(made, { tabIndex: 0, onclick: choose, onkeydown: (event) => event.key === "Enter" && choose() });
    return made;
  }

  function fill() {
    const wanted = filter.value.trim().toLowerCase();
    const kept = sorted.filter((line) => line.some((value) => formatted(value).toLowerCase().includes(wanted)));
    body.replaceChildren(...kept.slice(0, MOST_LINES_SHOWN).map(row));
    status.textContent = [
      !kept.length && "Nothing matches.",
      kept.length > MOST_LINES_SHOWN && `${MOST_LINES_SHOWN} of ${counted(kept.length)} lines are shown; sort or filter for the others.`,
      size > lines.length && `This page has the first ${counted(lines.length)} of ${counted(size)}; ${advice} gives all.`,
    ].filter(Boolean).join(" ");
  }

  fill();
  filter.hidden = lines.length < 4;
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
  return element("div", {}, filter, element("div", { className: "scroll" }, table), status);
}
