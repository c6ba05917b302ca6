
const MOST_SUGGESTIONS = 20;

// By name in lower case: the name, and for each entry that has it, what it is there.
function indexOfNames() {
  const index = new Map();
  function add(name, entry, role, place) {
    if (!index.has(name.toLowerCase())) index.set(name.toLowerCase(), { name, finds: [] });
    index.get(name.toLowerCase()).finds.push({ title: entry.title, role, place });
  }
  const groups = CONTENTS.entries.flatMap((entry) => entry.groups.map((group, number) => [entry, group, number]));
  for (const [entry, group, number] of groups) {
    namesOf(group).forEach((name, line) =>
      add(name, entry, () => `no. ${counted(line + 1)} of its ${counted(group.size)} ${group.title}`, [number, line]));
  }
  for (const [entry, { tables: { markers } }] of groups) {
    const [name, effect] = ["name", "effect_size"].map((heading) => markers?.headings.indexOf(heading));
    markers?.lines.forEach((line, rank) =>
      add(String(line[name]), entry, () => `marker ${rank + 1}, ${String(line[effect]).startsWith("-") ? "lower" : "higher"} there`));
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
  const isCut = CONTENTS.entries.some((entry) => entry.groups.some((group) => group.size > group.members.length));
  const button = ({ title, role, place }) => element("button", { onclick: () => choose([title], place) }, `${title}: ${role()}`);
  const line = ({ name, finds }) => element("p", {}, `${name}: `, ...finds.map(button));
  const alike = asked.length && !found.length ? [...index.keys()].filter((name) => name.includes(text.trim().toLowerCase())) : [];
  byId("matches").replaceChildren(
    lost.length ? aside(`No member or marker is named ${lost.join(", ")}.${isCut ? " Long lists are cut short in this page; dcc export writes all." : ""}`) : "",
    alike.length ? aside(`Names that contain it (${Math.min(alike.length, MOST_SUGGESTIONS)} of ${counted(alike.length)}):`) : "",
    ...[...found, ...alike.slice(0, MOST_SUGGESTIONS).map((name) => index.get(name))].map(line));
}
