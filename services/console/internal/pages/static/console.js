// Every page works without this script. It adds live updates, the reader's time zone, copying and keys.
'use strict';

const root = document.documentElement;
const $ = (selector) => document.querySelector(selector);
const $$ = (selector) => [...document.querySelectorAll(selector)];
root.classList.add('scripted');

function remember(name, value) {
  document.cookie = `syncsleuth-${name}=${value}; path=/; max-age=31536000; samesite=lax`;
}

// Patching a page in place. A node that stays keeps its focus, selection, scroll and typed text.

const keyOf = (node) => node.id || `${node.nodeName}.${node.classList?.[0] ?? ''}`;

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.hasAttribute('data-keep') || old.isEqualNode(fresh)) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === 'open' || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const spare = Map.groupBy(old.childNodes, keyOf);
  const pairs = [...fresh.childNodes].map((child) => [spare.get(keyOf(child))?.shift(), child]);
  for (const gone of [...spare.values()].flat()) gone.remove();
  let place = old.firstChild;
  for (const [kept, child] of pairs) {
    if (kept && kept === place) place = place.nextSibling;
    else old.insertBefore(kept ?? child, place);
    if (kept) patch(kept, child);
  }
}

// show patches the page, and keeps what the reader looks at where it is on the screen.
function show(page) {
  const focused = document.activeElement;
  const {live} = document.body.dataset;
  const scrolledAway = $$('.log').filter((log) => log.scrollHeight - log.scrollTop - log.clientHeight >= 8);
  const anchors = scrollY === 0 ? [] : $$('main [id]')
    .map((node) => [node, node.getBoundingClientRect()])
    .filter(([, box]) => box.height > 0 && box.top >= 0 && box.top < innerHeight);
  document.title = page.title;
  patch($('#style'), page.querySelector('#style'));
  patch(document.body, page.body);
  const [anchor, before] = anchors.find(([node]) => node.isConnected) ?? [];
  if (anchor) scrollBy(0, anchor.getBoundingClientRect().top - before.top);
  if (focused?.isConnected && focused !== document.activeElement) focused.focus({preventScroll: true});
  for (const log of $$('.log')) if (!scrolledAway.includes(log)) log.scrollTop = log.scrollHeight;
  if (live !== document.body.dataset.live) connect();
}

// Live updates. The server only says that something has changed, and the page is then fetched again.

const notices = {
  lost: 'The connection is lost, so this page may be out of date. Trying again…',
  'signed-out': 'You are signed out, so this page may be out of date. Reload it to sign in.',
};

function report(state) {
  if (root.dataset.connection === state) return;
  root.dataset.connection = state;
  $('#connection').textContent = notices[state] ?? '';
  $('#live').textContent = state === 'live' ? 'Live' : 'Not live';
}

let request, stale, stream, watchdog;

// refresh fetches the page, or after a change of filters another address. Only the latter interrupts a fetch.
async function refresh(address) {
  if (request && !address) {
    stale = true;
    return;
  }
  request?.abort();
  const mine = request = new AbortController();
  if (address) history.replaceState(null, '', address);
  root.classList.toggle('loading', Boolean(address));
  try {
    const signal = AbortSignal.any([mine.signal, AbortSignal.timeout(30_000)]);
    const reply = await fetch(location.href, {signal, redirect: 'manual', headers: {Accept: 'text/html'}});
    const page = new DOMParser().parseFromString(await reply.text(), 'text/html');
    if (reply.type === 'opaqueredirect' || reply.status === 401) {
      report('signed-out');
    } else if (reply.status < 500 && page.body.dataset.address) {
      show(page);
      report(stream?.readyState === EventSource.OPEN ? 'live' : 'lost');
    } else {
      report('lost');
      reconnectIn(2000);
    }
  } catch {
    if (!mine.signal.aborted) {
      report('lost');
      reconnectIn(2000);
    }
  }
  if (request !== mine) return;
  request = null;
  root.classList.remove('loading');
  if (stale) {
    stale = false;
    refresh();
  }
}

function reconnectIn(milliseconds) {
  clearTimeout(watchdog);
  watchdog = setTimeout(connect, milliseconds);
}

// A hidden tab gives up its stream, since a browser opens only six connections to one host over HTTP/1.1.
function connect() {
  stream?.close();
  clearTimeout(watchdog);
  if (document.hidden) return;
  stream = new EventSource(document.body.dataset.live);
  // The server speaks at once, and then at least every 20 seconds.
  watchdog = setTimeout(broken, 10_000);
  stream.onerror = broken;
  stream.onmessage = () => {
    clearTimeout(watchdog);
    watchdog = setTimeout(broken, 45_000);
    refresh();
  };
  // The server ends a stream in good order after some minutes, so that the login is checked again.
  stream.addEventListener('renew', connect);
}

// A stream does not tell why it failed, but a fetch does.
function broken() {
  stream.close();
  if (root.dataset.connection !== 'signed-out') report('lost');
  reconnectIn(2000);
  refresh();
}

// A form with data-refresh puts its fields into that address as they are changed, and shows the page for it.

let typing;

function filter(form) {
  clearTimeout(typing);
  const filled = [...new FormData(form)].filter(([name, value]) => value !== '' && name !== 'previewed');
  const search = new URLSearchParams(filled).toString();
  refresh(form.dataset.refresh + (search && `?${search}`));
}

document.addEventListener('input', ({target}) => {
  if (!target.form?.dataset.refresh) return;
  clearTimeout(typing);
  typing = setTimeout(filter, target.matches('select') ? 0 : 250, target.form);
});

document.addEventListener('submit', (event) => {
  const form = event.target;
  if (form.classList.contains('filters')) {
    event.preventDefault();
    filter(form);
  } else if (form.id === 'theme') {
    event.preventDefault();
    root.dataset.theme = event.submitter.value;
    remember('theme', event.submitter.value);
    for (const button of form.querySelectorAll('button')) button.ariaPressed = button === event.submitter;
  } else if (form.dataset.sent) {
    event.preventDefault();
  } else {
    clearTimeout(typing);
    // A double click would otherwise make two silences.
    form.dataset.sent = 'true';
    setTimeout(() => delete form.dataset.sent, 3000);
  }
});

// A button with data-copy copies that text.
document.addEventListener('click', async ({target}) => {
  const button = target.closest('button[data-copy]');
  if (!button) return;
  let said = 'Copied';
  try {
    await navigator.clipboard.writeText(button.dataset.copy);
  } catch {
    // Browsers keep the clipboard from pages that are served over plain HTTP.
    getSelection().selectAllChildren(button.previousElementSibling);
    said = 'Selected. Copy it with your keyboard.';
  }
  const toast = $('#toast');
  toast.textContent = said;
  setTimeout(() => toast.textContent = '', 2500);
});

// The timeline zooms around what is in its middle, or around a double click, and can be dragged.

let focusOfZoom;

function axisOf(chart) {
  const scroll = chart.querySelector('.scroll');
  const names = chart.querySelector('.name').offsetWidth;
  return {scroll, box: chart.querySelector('.rulers').getBoundingClientRect(), middle: (scroll.clientWidth - names) / 2};
}

function centre(chart, share) {
  const {scroll, box, middle} = axisOf(chart);
  scroll.scrollLeft = share * box.width - middle;
}

function guideOf(chart) {
  return parseFloat(chart.querySelector('.guide')?.getAttribute('x1') ?? 90) / 100;
}

// By the time of a change the old zoom is gone, so its middle is noted as it scrolls.
document.addEventListener('scroll', ({target}) => {
  if (!target.matches?.('.timechart .scroll')) return;
  const {box, middle} = axisOf(target.parentElement);
  focusOfZoom = $('#zoom1').checked ? undefined : (target.scrollLeft + middle) / box.width;
}, true);

document.addEventListener('change', ({target}) => {
  const chart = target.closest('.timechart');
  if (chart) centre(chart, focusOfZoom ?? guideOf(chart));
});

document.addEventListener('dblclick', ({target, clientX}) => {
  const chart = target.closest('.timechart .rows')?.closest('.timechart');
  if (!chart) return;
  const {box} = axisOf(chart);
  const zooms = [...chart.querySelectorAll('input')];
  zooms[(zooms.findIndex((zoom) => zoom.checked) + 1) % zooms.length].checked = true;
  centre(chart, (clientX - box.left) / box.width);
});

document.addEventListener('pointermove', ({target, buttons, pointerType, movementX}) => {
  if (buttons === 1 && pointerType === 'mouse') target.closest('.timechart .rows')?.closest('.scroll').scrollBy(-movementX, 0);
});

// Keys: / goes to the search, and j and k go through a list.
document.addEventListener('keydown', (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches('input, textarea, select')) return;
  const step = {j: 1, k: -1}[event.key];
  if (event.key === '/' && $('input[type=search]')) {
    event.preventDefault();
    $('input[type=search]').select();
  } else if (step) {
    const links = $$('a.primary-link');
    links[Math.max(links.indexOf(document.activeElement) + step, 0)]?.focus();
  }
});

remember('zone', Intl.DateTimeFormat().resolvedOptions().timeZone);

document.addEventListener('DOMContentLoaded', () => {
  const {address} = document.body.dataset;
  if (!address) return;
  // The reply to a form shows a page that has an address of its own.
  history.replaceState(null, '', address + location.hash);
  for (const log of $$('.log')) log.scrollTop = log.scrollHeight;
  for (const chart of $$('.timechart')) centre(chart, guideOf(chart));
  document.addEventListener('visibilitychange', connect);
  addEventListener('pagehide', () => stream?.close());
  addEventListener('pageshow', connect);
});
