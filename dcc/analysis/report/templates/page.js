
const ENTRIES = new Map(CONTENTS.entries.map((entry) => [entry.title, entry]));
const KINDS = {
  views: ["The views that set it apart", "the model's views_", ""],
  markers: ["Best markers", "dcc.markers", "Nothing sets it apart."],
  subclusters: ["Subclusters", "the model's finest_", "The fit found none within this cluster."],
  enrichment: ["Enriched gene sets", "dcc.enrich", "No set is enriched."],
  associations: ["Associations", "dcc.associate", "No annotation is associated."],
};
const byId = (id) => document.getElementById(id);
const namesOf = ({ axis, members }) => members.map((member) => CONTENTS.names[axis][member]);

function colour(step) {
  if (step === -128) return [200, 200, 200, 255];
  const end = step > 0 ? [178, 24, 43] : [33, 102, 172];
  return [...end.map((full) => 255 + ((full - 255) * Math.abs(step)) / 127), 255];
}

function pictureOf({ cells, width, members, axis, caption }) {
  const steps = Int8Array.from(atob(cells), (byte) => byte.charCodeAt(0));
  const canvas = element("canvas", { width, height: steps.length / width });
  canvas.getContext("2d").putImageData(new ImageData(Uint8ClampedArray.from([...steps].flatMap(colour)), width), 0, 0);
  const side = (text, size) => element("span", { style: `width: ${(100 * size) / width}%`, hidden: !size }, text);
  return element("figure", { className: "picture" },
    element("div", { className: "sides" }, side("members", members), side(`other ${axis}`, width - members)),
    canvas,
    element("figcaption", {}, `${caption}, one to a line. Red is above the line's mean, blue below, and grey missing. Up to 50 of each kind are drawn.`));
}

function mapOf({ title, groups }) {
  if (!CONTENTS.maps[title]) return "";
  const others = groups.some((group) => /lowered|mirrored/.test(group.title)) ? ", or orange where lowered or mirrored" : "";
  return element("figure", { className: "map" },
    element("img", { alt: `A map of ${title}`, src: `data:image/png;base64,${CONTENTS.maps[title]}` }),
    element("figcaption", {}, `Its members are blue${others}. The first ${CONTENTS.mostMaps} clusters have a map.`));
}

function membersOf(entry, group) {
  const { title, size } = group, names = namesOf(group), text = names.join("\n") + "\n";
  const list = element("textarea", { readOnly: true, rows: Math.min(names.length + 1, 11), value: text, ariaLabel: title });
  // Unlike the clipboard's own interface, this works in a page that was opened from a file.
  const copy = element("button", { onclick: () => (list.select(), document.execCommand("copy")) }, "Copy");
  const download = element("a", { download: `${entry.title} ${title}.txt`, href: URL.createObjectURL(new Blob([text])) }, "Download");
  return element("div", { className: "members" }, element("h4", {}, `${counted(size)} ${title}`), list, copy, download,
    size > names.length ? aside(`Only the first ${counted(names.length)} are here; dcc export writes all.`) : "");
}

function groupOf(entry, group) {
  const tables = Object.entries(KINDS).filter(([kind]) => group.tables[kind]).flatMap(([kind, [title, advice, none]]) =>
    [element("h4", {}, title), group.tables[kind].size ? sortableTable(group.tables[kind], advice, choose) : aside(none)]);
  return element("div", { className: "group" }, membersOf(entry, group), element("div", {}, ...tables));
}

let shown;
function show(titles) {
  if (shown === JSON.stringify(titles)) return;
  const noPicture = CONTENTS.mostPictures ? `Only the first ${CONTENTS.mostPictures} have pictures here; dcc.plots draws any.` : "";
  shown = JSON.stringify(titles);
  byId("choice").value = titles[0];
  byId("chosen").replaceChildren(...titles.map((title) => ENTRIES.get(title)).flatMap((entry) => [
    element("h3", {}, entry.title),
    element("div", { className: "pictures" }, entry.picture ? pictureOf(entry.picture) : aside(noPicture), mapOf(entry)),
    ...entry.groups.map((group) => groupOf(entry, group)),
  ]));
}

// The choice is kept in the address, so that Back, a reload and a link all return to it.
function choose(titles, place) {
  location.hash = new URLSearchParams(titles.map((title) => ["show", title]));
  show(titles);
  byId("explorer").scrollIntoView();
  if (place) selectLine(byId("chosen").querySelectorAll(".members textarea")[place[0]], place[1]);
}

function showAddress() {
  const titles = new URLSearchParams(location.hash.slice(1)).getAll("show").filter((title) => ENTRIES.has(title));
  show(titles.length ? titles : [CONTENTS.entries[0].title]);
}

function selectLine(list, line) {
  const lines = list.value.split("\n"), start = lines.slice(0, line).reduce((sum, own) => sum + own.length + 1, 0);
  list.focus();
  list.setSelectionRange(start, start + lines[line].length);
  list.scrollTop = (list.scrollHeight * line) / lines.length - list.clientHeight / 2;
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
document.querySelectorAll(".figures .scroll").forEach(addScrollCue);
byId("explorer").hidden = !ENTRIES.size;
if (ENTRIES.size) {
  const option = ({ title, groups }) =>
    element("option", { value: title }, `${title} (${groups.map((group) => `${counted(group.size)} ${group.title}`).join(", ")})`);
  for (const label of new Set(CONTENTS.entries.map((entry) => entry.kind))) {
    byId("choice").append(element("optgroup", { label }, ...CONTENTS.entries.filter((entry) => entry.kind === label).map(option)));
  }
  byId("choice").onchange = (event) => choose([event.target.value]);
  byId("search").oninput = (event) => search(event.target.value);
  byId("summary").append(sortableTable(CONTENTS.summary, "summary()", choose));
  onhashchange = showAddress;
  showAddress();
}
