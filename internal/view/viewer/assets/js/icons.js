// Line icons on a grid of 16.

const paths = {
  check: 'M3.2 8.6l3 3 6.6-7.2',
  cross: 'M4 4l8 8M12 4l-8 8',
  dots: 'M3.5 8h.1M8 8h.1M12.5 8h.1',
  warning: 'M8 2.2l6.3 11.2H1.7zM8 6.5v3.2M8 11.5v.1',
  shield: 'M8 1.7l5.3 2v4.1c0 3.1-2.1 5.4-5.3 6.5-3.2-1.1-5.3-3.4-5.3-6.5V3.7zM5.7 8l1.7 1.7 3-3.3',
  chevron: 'M6 3.5L10.5 8 6 12.5',
  search: 'M7 2.5a4.5 4.5 0 100 9 4.5 4.5 0 000-9zM10.3 10.3l3.4 3.4',
  up: 'M3.5 2.5h9M8 13.5v-8M4.5 9L8 5.5 11.5 9',
  down: 'M3.5 13.5h9M8 2.5v8M4.5 7L8 10.5 11.5 7',
  contrast: 'M8 2a6 6 0 100 12A6 6 0 008 2zM8 2v12M8 5h3.5M8 8h5M8 11h3.5',
};

/** @param {keyof typeof paths} name */
export function icon(name) {
  const namespace = 'http://www.w3.org/2000/svg';
  const svg = document.createElementNS(namespace, 'svg');
  const path = document.createElementNS(namespace, 'path');
  svg.setAttribute('viewBox', '0 0 16 16');
  svg.setAttribute('class', `icon icon-${name}`);
  svg.setAttribute('aria-hidden', 'true');
  path.setAttribute('d', paths[name]);
  svg.append(path);
  return svg;
}
