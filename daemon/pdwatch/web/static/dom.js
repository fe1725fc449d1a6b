// Pages are built from nodes and never from markup, so that names and notes stay text.

const nodes = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `tag` may carry classes, as in "p.muted". Functions and objects become properties; the rest, attributes. */
export function h(tag, attributes, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name);
  element.properties = {};
  for (const [key, value] of Object.entries(attributes ?? {})) {
    if (value === false || value == null) continue;
    if (value instanceof Object) element[key] = element.properties[key] = value;
    else element.setAttribute(key, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...nodes(children));
  return element;
}

/** Changes only what differs, which keeps the focus, typed text and playing audio. */
export function patch(parent, ...children) {
  const wanted = nodes(children).map((child) => (child instanceof Node ? child : new Text(child)));
  const keys = new Set(wanted.map(identity));
  for (const old of [...parent.childNodes]) if (!keys.has(identity(old))) old.remove();
  wanted.forEach((fresh, index) => {
    const rest = [...parent.childNodes].slice(index);
    const old = rest.find((node) => identity(node) === identity(fresh));
    if (!old || old !== rest[0]) parent.insertBefore(old ?? fresh, rest[0] ?? null);
    if (old) update(old, fresh);
  });
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const identity = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  const painted = old instanceof HTMLCanvasElement ? ["width", "height", "style"] : [];
  for (const name of old.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && !painted.includes(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name in old.properties) old[name] = null;
  Object.assign(old, fresh.properties, { properties: fresh.properties });
  patch(old, [...fresh.childNodes]);
}
