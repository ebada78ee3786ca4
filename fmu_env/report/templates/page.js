// Reading, zooming and hiding lines. The page is whole without this script.
const size = {{ size }};
const between = ([low, high], share) => low + share * (high - low);
const text = (value, span) =>
  value.toLocaleString("en", { maximumFractionDigits: Math.max(0, Math.min(20, 2 - Math.floor(Math.log10(span)))) });

class Curves {
  constructor(figure) {
    this.figure = figure;
    this.svg = figure.querySelector("svg");
    this.cursor = figure.querySelector(".cursor");
    this.x = JSON.parse(figure.dataset.x);
    this.y = JSON.parse(figure.dataset.y);
    this.view = this.x;
    this.ticks = [...figure.querySelectorAll(".x-tick span")].map(label => [label, label.textContent]);
  }

  at(event) {
    const box = this.svg.getBoundingClientRect();
    return between(this.view, Math.max(0, Math.min(1, (event.clientX - box.left) / box.width)));
  }

  place(x) {
    return size * (x - this.x[0]) / (this.x[1] - this.x[0]);
  }

  // The last value that a line has at or before x.
  value(name, x) {
    const group = [...this.svg.children].find(each => each.dataset.name === name && !each.matches(".area, .hidden"));
    if (!group) return "";
    group.points ??= (group.firstElementChild.getAttribute("d").match(/-?\d+/g) ?? []).map(Number);
    const points = group.points, place = Math.round(this.place(x));
    const index = points.findLastIndex((across, i) => i % 2 === 0 && across <= place);
    if (index < 0 || place > points.at(-2)) return "";
    return text(between(this.y, 1 - points[index + 1] / size), this.y[1] - this.y[0]);
  }

  // Marks the stretch from `start` to `x`, and reads the lines at `x`. Without arguments, it clears both.
  point(x, start = x) {
    const span = this.view[1] - this.view[0], shown = x >= this.view[0] && x <= this.view[1];
    Object.assign(this.cursor.style, {
      display: shown ? "block" : "none",
      left: `${100 * (Math.min(x, start) - this.view[0]) / span}%`,
      width: `${100 * Math.abs(x - start) / span}%`,
    });
    this.figure.querySelector(".x-label output").value = shown ? text(x, span) : "";
    for (const button of this.figure.querySelectorAll("button"))
      button.querySelector("output").value = shown ? this.value(button.dataset.name, x) : "";
  }

  zoom(view = this.x) {
    this.view = view;
    const [left, right] = view.map(x => this.place(x));
    this.svg.setAttribute("viewBox", `${left} 0 ${right - left} ${size}`);
    for (const [label, whole] of this.ticks) {
      const share = parseFloat(label.parentElement.style.left) / 100;
      label.textContent = view === this.x ? whole : text(between(view, share), view[1] - view[0]);
    }
  }
}

// The charts of a section that have the same horizontal axis move together.
for (const section of document.querySelectorAll(".charts")) {
  const charts = [...section.querySelectorAll(".curves")].map(figure => new Curves(figure));
  for (const chart of charts) {
    const linked = charts.filter(other => other.figure.dataset.clock === chart.figure.dataset.clock);
    let start;
    chart.svg.onpointerdown = event => {
      start = chart.at(event);
      chart.svg.setPointerCapture(event.pointerId);
    };
    chart.svg.onpointermove = event => linked.forEach(each => each.point(chart.at(event), start));
    chart.svg.onpointerup = event => {
      const view = [start, chart.at(event)].sort((a, b) => a - b);
      if (view[1] - view[0] > (chart.view[1] - chart.view[0]) / 200) linked.forEach(each => each.zoom(view));
      chart.svg.onpointerleave();
    };
    chart.svg.onpointerleave = () => {
      start = undefined;
      linked.forEach(each => each.point());
    };
    chart.svg.ondblclick = () => linked.forEach(each => each.zoom());
  }
}

for (const button of document.querySelectorAll("figcaption button")) {
  button.onclick = () => {
    const hide = button.ariaPressed === "true";
    button.ariaPressed = String(!hide);
    for (const group of button.closest("figure").querySelectorAll("g"))
      if (group.dataset.name === button.dataset.name) group.classList.toggle("hidden", hide);
  };
}
