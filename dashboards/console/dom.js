// The page is made of elements and text nodes. No string ever becomes markup.

/** @param {string} id */
export function byId(id) {
  return byIdAs(id, HTMLElement);
}

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 */
export function byIdAs(id, kind) {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`the page has no ${kind.name} #${id}`);
  return found;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node | string)[]} children
 */
export function el(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {string} name */
export function icon(name) {
  const svg = document.createElementNS("http://www.w3.org/2000/svg", "svg");
  svg.appendChild(document.createElementNS(svg.namespaceURI, "use")).setAttribute("href", `#icon-${name}`);
  svg.classList.add("icon");
  svg.ariaHidden = "true";
  return svg;
}

/**
 * Leaves what has not changed alone, so that a selection lasts and a screen reader says nothing twice.
 * @param {Element} parent
 * @param {(Node | string)[]} children
 */
export function fill(parent, ...children) {
  const wanted = children.map((child) => (typeof child === "string" ? new Text(child) : child));
  wanted.forEach((child, index) => {
    const present = parent.childNodes[index];
    if (!present) parent.append(child);
    else if (!present.isEqualNode(child)) present.replaceWith(child);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild?.remove();
}

/**
 * Keeps one child of `parent` for each key, so that a click or the focus outlasts a redraw.
 * @template {{key: string}} Item
 * @param {HTMLElement} parent
 * @param {(item: Item) => HTMLElement} create
 * @returns {(items: Item[]) => [Item, HTMLElement][]}
 */
export function keyed(parent, create) {
  /** @type {Map<string, HTMLElement>} */
  let known = new Map();
  return (items) => {
    const focused = document.activeElement;
    /** @type {[Item, HTMLElement][]} */
    const pairs = items.map((item) => [item, known.get(item.key) ?? create(item)]);
    const kept = new Map(pairs.map(([item, element]) => [item.key, element]));
    for (const [key, element] of known) if (!kept.has(key)) element.remove();
    known = kept;
    pairs.forEach(([, element], index) => {
      if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
    });
    if (focused instanceof HTMLElement && parent.contains(focused)) focused.focus({ preventScroll: true });
    return pairs;
  };
}

/**
 * Follows a group of radio buttons. Returns the way to choose one of them.
 * @param {string} id
 * @param {(value: string) => void} chosen
 * @returns {(value: string) => void}
 */
export function choice(id, chosen) {
  const group = byId(id);
  group.addEventListener("change", ({ target }) => target instanceof HTMLInputElement && chosen(target.value));
  return (value) => {
    for (const input of group.querySelectorAll("input")) input.checked = input.value === value;
  };
}
