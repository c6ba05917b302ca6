
const MOST_LINES_SHOWN = 500, LONG_TEXT = 60;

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

// Says so whenever a box is too narrow for what it holds. Phones show no scroll bar.
function addScrollCue(box) {
  const cue = element("p", { className: "aside cue", hidden: true }, "Scroll sideways for more \u2192");
  box.before(cue);
  const observer = new ResizeObserver(() => (cue.hidden = box.scrollWidth <= box.clientWidth + 1));
  [box, box.firstChild].forEach((own) => observer.observe(own));
}

// Text matches in part. In a chosen column a number matches as a whole, and "> 2" or "<= 0.5" compare.
function matcher(text, isOneColumn) {
  const [, sign, bound] = text.match(/^(<=|>=|<|>|=|)\s*(.*)$/s), wanted = text.toLowerCase();
  const isNumber = bound !== "" && !isNaN(bound) && (isOneColumn || sign);
  const signs = { "<": [-1], "<=": [-1, 0], ">": [1], ">=": [0, 1] }[sign] ?? [0];
  return (value) => (isNumber && value !== "" && !isNaN(value)
    ? signs.includes(Math.sign(value - bound))
    : formatted(value).toLowerCase().includes(wanted));
}

// It sorts and filters. `advice` says where any lines beyond those of the page are. `entries` are what each line leads to.
function sortableTable({ headings, lines, size, entries }, advice, onChoose) {
  const body = element("tbody"), status = aside(""), sorted = [...lines];
  const leadsTo = new Map(entries?.map((titles, number) => [lines[number], titles]));
  const filter = element("input", { type: "search", placeholder: "Filter: text, 3 or > 3", ariaLabel: "Filter", oninput: fill });
  const where = element("select", { ariaLabel: "The column to filter by", onchange: fill },
    element("option", { value: "" }, "any column"), ...headings.map((heading, value) => element("option", { value }, heading)));
  const classes = headings.map((_, column) =>
    typeof lines[0][column] === "string" ? `text ${lines.some((line) => line[column].length > LONG_TEXT) ? "long" : ""}` : "");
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
    const choose = () => onChoose(leadsTo.get(line));
    if (entries) Object.assign(made, { tabIndex: 0, onclick: choose, onkeydown: (event) => event.key === "Enter" && choose() });
    return made;
  }

  function fill() {
    const matches = matcher(filter.value.trim(), where.value !== "");
    const kept = sorted.filter((line) => (where.value ? [line[where.value]] : line).some(matches));
    body.replaceChildren(...kept.slice(0, MOST_LINES_SHOWN).map(row));
    status.textContent = [
      !kept.length && "Nothing matches.",
      kept.length > MOST_LINES_SHOWN && `${MOST_LINES_SHOWN} of ${counted(kept.length)} lines are shown; sort or filter for the others.`,
      size > lines.length && `This page has the first ${counted(lines.length)} of ${counted(size)}; ${advice} gives all.`,
    ].filter(Boolean).join(" ");
  }

  fill();
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...heads)), body);
  const box = element("div", { className: "scroll" }, table);
  const whole = element("div", {}, element("div", { className: "filter", hidden: lines.length < (entries ? 2 : 4) }, where, filter), box, status);
  addScrollCue(box);
  return whole;
}
