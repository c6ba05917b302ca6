// Uses every control of a report, and says what it then sees.
async function probe(page, name) {
  const one = (selector) => page.querySelector(selector);
  const texts = (selector) => [...page.querySelectorAll(selector)].map((found) => found.textContent);
  const enter = (selector, value, type = "input") => Object.assign(one(selector), { value }).dispatchEvent(new Event(type));
  const seen = { title: page.title, drawn: [...page.images].every((image) => image.naturalWidth), notes: texts(".note") };
  if (!one("#explorer").hidden) {
    seen.pictures = [...one("#choice").options].map((option) => (enter("#choice", option.value, "change"), Boolean(one("canvas"))));
    enter("#search", `${name.toUpperCase()}\nnobody`);
    seen.matches = texts("#matches p");
    one("#matches button").click();
    seen.lists = [...page.querySelectorAll(".members textarea")].map((list) => list.value);
    seen.download = await (await fetch(one(".members a").href)).text();
    one(".members button").click();
    seen.copied = one(".members textarea").selectionEnd - one(".members textarea").selectionStart;
    seen.sections = texts("#chosen h4");

    const column = texts("#summary th").indexOf("n_rows"), heading = page.querySelectorAll("#summary th button")[column];
    heading.click();
    heading.click();
    seen.sizes = texts(`#summary td:nth-child(${column + 1})`).map(Number);
    one("#summary tbody tr").click();
    seen.chosen = texts("#chosen h3");
    enter("#summary input", "no such thing");
    seen.filtered = [texts("#summary tbody tr").length, ...texts("#summary .aside")];
    seen.unexplained = [...page.querySelectorAll("th")].filter((head) => !head.title).map((head) => head.textContent);
  }
  seen.overflow = page.documentElement.scrollWidth - page.documentElement.clientWidth;
  return seen;
}
