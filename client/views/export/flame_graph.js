// Zoom, search and tooltips. Names reach the page only through textContent, so they stay text.
"use strict";
(() => {
  const SVG = "http://www.w3.org/2000/svg";
  const HTML = "http://www.w3.org/1999/xhtml";
  const page = document.documentElement;
  const frames = document.getElementById("frames");
  const data = JSON.parse(document.getElementById("data").textContent);
  const nodes = readNodes();
  const root = nodes[0];
  const nodeOf = new WeakMap();
  let zoomed = root;
  let matching = null; // for each label, whether the search finds it

  function readNodes() {
    const path = [];
    const [, , , , whole, , wholeOther] = data.nodes[0];
    return data.nodes.map(([depth, label, colour, inlined, total, samples, other, otherSamples, noise]) => {
      const [name, module] = data.labels[label];
      // `other` is the frame's own value, or in a differential graph its total before.
      const node = { depth, label, name, module, colour, inlined, total, samples, other, otherSamples, noise };
      node.share = total / whole || 0;
      node.shareBefore = other / wholeOther || 0;
      node.width = data.differential ? (node.share + node.shareBefore) / 2 : node.share;
      node.children = [];
      node.parent = path[depth - 1];
      node.parent?.children.push(node);
      path[depth] = node;
      return node;
    });
  }

  function add(parent, namespace, tag, attributes = {}, text = "") {
    const element = parent.appendChild(document.createElementNS(namespace, tag));
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.textContent = text;
    return element;
  }

  const toolbar = add(page, SVG, "foreignObject", { y: 12, width: 400, height: 38 });
  const controls = add(toolbar, HTML, "div", { id: "controls" });
  const reset = add(controls, HTML, "button", { id: "reset" }, "Reset zoom");
  const search = add(controls, HTML, "input", {
    id: "search", type: "search", placeholder: "Search  /", "aria-label": "Search", spellcheck: false,
  });
  const status = add(page, SVG, "text", { id: "status", y: 83 });
  const overlay = add(page, SVG, "foreignObject", { id: "overlay", width: "100%", height: "100%" });
  const tooltip = add(overlay, HTML, "div", { id: "tooltip", hidden: "" });

  const percent = (share) => `${(100 * share).toFixed(2)}%`;

  const counted = (value, noun) => `${value.toLocaleString("en-US")} ${value === 1 ? noun.replace(/s$/, "") : noun}`;

  function amount(value, samples) {
    const suffix = data.sampled ? `, ${counted(samples, "samples")}` : "";
    if (data.unit !== "nanoseconds") return counted(value, data.noun) + suffix;
    const [size, unit] = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([n]) => value >= n) || [1, "ns"];
    return `${Number((value / size).toPrecision(4))} ${unit}${suffix}`;
  }

  function rate(value) {
    if (data.perSecond) return `${Number((value / 1e9).toPrecision(3))} ${data.perSecond}`;
    return `${Number(value.toPrecision(3)).toLocaleString("en-US")}/s`;
  }

  function describeChange(node) {
    const [before, after] = data.seconds ? [node.other / data.seconds[0], node.total / data.seconds[1]]
      : [node.shareBefore, node.share];
    const ratio = before && after ? `${(after / before).toFixed(2)}×` : after ? "new" : "gone";
    const rates = data.seconds ? `${rate(before)} → ${rate(after)}` : "of its share";
    return ["Change", ratio, rates + (node.noise ? ", within noise" : "")];
  }

  function drawFrame(parent, node, x, width, kind) {
    const y = data.header + data.row * node.depth;
    const found = matching?.[node.label] ? " match" : "";
    const group = add(parent, SVG, "g", { class: kind + found });
    const room = Math.floor((width - 9) / data.letter);
    add(group, SVG, "rect", {
      x, y, width: Math.max(width - 1, data.least), height: data.row - 1, rx: 2.5, fill: node.colour,
    });
    if (room >= 3) {
      const letters = [...node.name];
      const text = letters.length > room ? `${letters.slice(0, room - 1).join("")}…` : node.name;
      add(group, SVG, "text", { x: x + 5, y: y + 13.5 }, text);
    }
    nodeOf.set(group, node);
  }

  function draw() {
    const right = page.getBoundingClientRect().width - data.margin;
    const scale = (right - data.margin) / (zoomed.width || 1);
    const drawn = document.createDocumentFragment();
    const pending = [[zoomed, data.margin]];
    let depth = 0;
    for (let node = zoomed.parent; node; node = node.parent) {
      drawFrame(drawn, node, data.margin, right - data.margin, "frame ancestor");
    }
    while (pending.length) {
      let [node, x] = pending.pop();
      if (node.width * scale < data.least) continue;
      drawFrame(drawn, node, x, node.width * scale, "frame");
      depth = Math.max(depth, node.depth);
      for (const child of node.children) {
        pending.push([child, x]);
        x += child.width * scale;
      }
    }
    frames.replaceChildren(drawn);
    frames.classList.toggle("searching", matching !== null);
    page.setAttribute("height", Math.max(data.header + data.row * (depth + 1) + data.margin, innerHeight));
    toolbar.setAttribute("x", right - 397);
    status.setAttribute("x", right);
    status.textContent = matching ? describeMatches() : "Click a frame to zoom in";
    reset.hidden = zoomed === root;
    tooltip.hidden = true;
  }

  // A match inside another match counts once.
  function describeMatches() {
    const sum = { total: 0, samples: 0, share: 0, shareBefore: 0 };
    const pending = [...root.children];
    while (pending.length) {
      const node = pending.pop();
      if (matching[node.label]) for (const key in sum) sum[key] += node[key];
      else for (const child of node.children) pending.push(child);
    }
    if (!sum.share && !sum.shareBefore) return "Nothing matches";
    if (data.differential) return `Matches: ${percent(sum.shareBefore)} → ${percent(sum.share)}`;
    return `Matches: ${percent(sum.share)}, ${amount(sum.total, sum.samples)}`;
  }

  // The query counts both as it stands and as a regular expression.
  function find(query) {
    const plain = query.toLowerCase();
    let pattern = null;
    try {
      pattern = new RegExp(query, "i");
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
    }
    const finds = (name) => name.toLowerCase().includes(plain) || pattern?.test(name);
    matching = query ? data.labels.map((label, index) => index && label && finds(label[0])) : null;
    draw();
  }

  function figuresOf(node) {
    if (data.differential) {
      return [
        ["Before", percent(node.shareBefore), amount(node.other, node.otherSamples)],
        ["After", percent(node.share), amount(node.total, node.samples)],
        describeChange(node),
      ];
    }
    return [
      ["Total", percent(node.share), amount(node.total, node.samples)],
      ["Self", percent(node.other / root.total), amount(node.other, node.otherSamples)],
    ];
  }

  function showTooltip(event) {
    const node = nodeOf.get(event.target.parentNode);
    tooltip.hidden = !node;
    if (!node) return;
    tooltip.replaceChildren();
    add(tooltip, HTML, "div", { class: "name" }, node.name);
    add(tooltip, HTML, "div", { class: "module" }, node.module + (node.inlined ? ", inlined" : ""));
    const figures = add(tooltip, HTML, "div", { class: "figures" });
    for (const text of figuresOf(node).flat()) add(figures, HTML, "span", {}, text);
    const above = event.clientY + tooltip.offsetHeight + 30 > innerHeight;
    const left = Math.min(event.pageX + 14, innerWidth - tooltip.offsetWidth - 24);
    tooltip.style.left = `${Math.max(left, 0)}px`;
    tooltip.style.top = `${event.pageY + (above ? -tooltip.offsetHeight - 12 : 18)}px`;
  }

  function zoom(node) {
    zoomed = node || zoomed;
    draw();
  }

  function onKey(event) {
    const command = event.ctrlKey || event.metaKey;
    if (event.key === "Escape" && search.value) {
      find((search.value = ""));
    } else if (event.key === "Escape") {
      zoom(root);
    } else if ((event.key === "/" && event.target !== search) || (event.key === "f" && command)) {
      event.preventDefault();
      search.focus();
    }
  }

  frames.addEventListener("click", (event) => zoom(nodeOf.get(event.target.parentNode)));
  page.addEventListener("mousemove", showTooltip);
  page.addEventListener("mouseleave", () => (tooltip.hidden = true));
  reset.addEventListener("click", () => zoom(root));
  search.addEventListener("input", () => find(search.value));
  addEventListener("keydown", onKey);
  addEventListener("resize", draw);

  page.removeAttribute("viewBox");
  page.setAttribute("width", "100%");
  draw();
})();
