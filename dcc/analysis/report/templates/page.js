
const ENTRIES = new Map(CONTENTS.entries.map((entry) => [entry.title, entry]));
const KINDS = {
  views: ["The views that set it apart", "the model's views_", ""],
  markers: ["Best markers", "dcc.markers", "Nothing is higher here than elsewhere."],
  subclusters: ["Subclusters", "the model's finest_", "The fit found none within this cluster."],
  enrichment: ["Enriched gene sets", "dcc.enrich", "No set is enriched."],
  associations: ["Associations", "dcc.associate", "No annotation is associated."],
};
const MOST_SUGGESTIONS = 20;
const byId = (id) => document.getElementById(id);

function colour(step) {
  if (step === -128) return [200, 200, 200, 255];
  const end = step > 0 ? [178, 24, 43] : [33, 102, 172];
  return [...end.map((full) => 255 + ((full - 255) * Math.abs(step)) / 127), 255];
}

function pictureOf({ title, picture: { cells, width, members, axis } }) {
  const steps = Int8Array.from(atob(cells), (byte) => byte.charCodeAt(0));
  const canvas = element("canvas", { width, height: steps.length / width });
  canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from([...steps].flatMap(colour)), width), 0, 0);
  const side = (text, size) => element("span", { style: `width: ${(100 * size) / width}%`, hidden: !size }, text);
  const lines = title.startsWith("Co-") ? "Its rows" : "Its markers, best first,";
  return element("figure", { className: "picture" },
    element("div", { className: "sides" }, side("members", members), side(`other ${axis}`, width - members)),
    canvas,
    element("figcaption", {}, `${lines} one to a line. Red is above the line's mean, blue below, and grey missing. Up to 50 of each kind are drawn.`));
}

function membersOf(entry, { title, names, size }) {
  const text = names.join("\n") + "\n";
  const list = element("textarea", { readOnly: true, rows: Math.min(names.length + 1, 11), value: text, ariaLabel: title });
  // Unlike the clipboard's own interface, this works in a page that was opened from a file.
  const copy = element("button", { onclick: () => (list.select(), document.execCommand("copy")) }, "Copy");
  const download = element("a", { download: `${entry.title} ${title}.txt`, href: URL.createObjectURL(new Blob([text])) }, "Download");
  return element("div", { className: "members" }, element("h4", {}, `${counted(size)} ${title}`), list, copy, download,
    size > names.length ? aside(`Only the first ${counted(names.length)} are here; dcc export writes all.`) : "");
}

function groupOf(entry, group) {
  const tables = Object.entries(KINDS).filter(([kind]) => group.tables[kind]).flatMap(([kind, [title, advice, none]]) =>
    [element("h4", {}, title), group.tables[kind].size ? sortableTable(group.tables[kind], advice) : aside(none)]);
  return element("div", { className: "group" }, membersOf(entry, group), element("div", {}, ...tables));
}

function show(titles) {
  const noPicture = CONTENTS.mostPictures ? `Only the first ${CONTENTS.mostPictures} have pictures here; dcc.plots draws any.` : "";
  byId("choice").value = titles[0];
  byId("chosen").replaceChildren(...titles.map((title) => ENTRIES.get(title)).flatMap((entry) => [
    element("h3", {}, entry.title),
    entry.picture ? pictureOf(entry) : aside(noPicture),
    ...entry.groups.map((group) => groupOf(entry, group)),
  ]));
}

// A block shows the clusters that cross in it.
function showLine(line) {
  const clusters = ["Row", "Column", "Layer"].flatMap((noun) =>
    (String(line[`${noun.toLowerCase()}_cluster`] ?? "").match(/\d+/g) ?? []).map((number) => `${noun} cluster ${number}`));
  show(clusters.length ? clusters : [`Co-cluster ${line.cocluster}`]);
  byId("explorer").scrollIntoView();
}

function indexOfNames() {
  const index = new Map();
  for (const entry of ENTRIES.values()) {
    for (const name of entry.groups.flatMap((group) => group.names)) {
      if (!index.has(name.toLowerCase())) index.set(name.toLowerCase(), { name, titles: new Set() });
      index.get(name.toLowerCase()).titles.add(entry.title);
    }
  }
  return index;
}

// A name may itself have commas or spaces, so text is split further only where it is no name.
function namesIn(text, index, separators = [/[\n\t]/, /[,;]/, /\s/]) {
  if (index.has(text.toLowerCase()) || !separators.length) return [text];
  const parts = text.split(separators[0]).map((part) => part.trim()).filter(Boolean);
  return parts.flatMap((part) => namesIn(part, index, separators.slice(1)));
}

let namesIndex;
function search(text) {
  const index = (namesIndex ??= indexOfNames()), asked = [...new Set(namesIn(text.trim(), index))];
  const found = asked.map((name) => index.get(name.toLowerCase())).filter(Boolean);
  const lost = asked.filter((name) => !index.has(name.toLowerCase()));
  const isCut = CONTENTS.entries.some((entry) => entry.groups.some((group) => group.size > group.names.length));
  const line = ({ name, titles }) =>
    element("p", {}, `${name}: `, ...[...titles].map((title) => element("button", { onclick: () => show([title]) }, title)));
  const alike = asked.length && !found.length ? [...index.keys()].filter((name) => name.includes(text.trim().toLowerCase())) : [];
  byId("matches").replaceChildren(
    lost.length ? aside(`No member is named ${lost.join(", ")}.${isCut ? " Long lists are cut short in this page; dcc export writes all." : ""}`) : "",
    alike.length ? aside(`Names that contain it (${Math.min(alike.length, MOST_SUGGESTIONS)} of ${counted(alike.length)}):`) : "",
    ...[...found, ...alike.slice(0, MOST_SUGGESTIONS).map((name) => index.get(name))].map(line));
}

function explainHeadings() {
  const tables = [CONTENTS.summary, ...CONTENTS.entries.flatMap((entry) => entry.groups.flatMap((group) => Object.values(group.tables)))];
  const terms = [...new Set(tables.filter((table) => table.size).flatMap((table) => table.headings.map(termOf)))].filter((term) => TERMS[term]);
  byId("terms").append(...terms.flatMap((term) => [element("dt", {}, term), element("dd", {}, TERMS[term])]));
  byId("terms-title").hidden = !terms.length;
}

explainHeadings();
if (CONTENTS.batches) {
  byId("make-up").append(sortableTable(CONTENTS.batches.makeUp, "dcc export"));
  byId("effects").append(sortableTable(CONTENTS.batches.effects, "the model's batch_effects_"));
}
byId("explorer").hidden = !ENTRIES.size;
if (ENTRIES.size) {
  byId("choice").append(...[...ENTRIES.values()].map(({ title, groups }) =>
    element("option", { value: title }, `${title} (${groups.map((group) => `${counted(group.size)} ${group.title}`).join(", ")})`)));
  byId("choice").onchange = (event) => show([event.target.value]);
  byId("search").oninput = (event) => search(event.target.value);
  byId("summary").append(sortableTable(CONTENTS.summary, "summary()", showLine));
  show([CONTENTS.entries[0].title]);
}
