// syncsleuth inside Argo CD: a status panel and an Application tab. It needs no build, and uses only what React 16.8
// and 19 have in common. Argo CD joins all extensions into one file, hence the semicolon and the function.
;(function () {
  'use strict';

  const {createElement: h, useEffect, useState} = window.React;

  // Relative, so that it follows the <base> of an Argo CD that is served under a path.
  const BACKEND = 'extensions/syncsleuth/argocd/application';
  const REFRESH_MS = 10000;
  const TIMEOUT_MS = 15000;

  // Argo CD's own colours for Degraded, Missing, Progressing, Healthy and Unknown.
  const LOOKS = {
    critical: {color: '#E96D76', icon: 'fa fa-exclamation-circle'},
    warning: {color: '#F4C030', icon: 'fa fa-exclamation-triangle'},
    info: {color: '#0DADEA', icon: 'fa fa-info-circle'},
    clear: {color: '#18BE94', icon: 'fa fa-check-circle'},
    unknown: {color: '#8FA4B1', icon: 'fa fa-question-circle'},
  };

  const REFUSALS = {
    401: 'Argo CD does not let you invoke the extension syncsleuth.',
    403: 'The console and Argo CD have different secrets for the extension.',
    404: 'The proxy extension syncsleuth is not set up, in Argo CD or in the console.',
  };

  const word = (name, prefix) => (name || '').replace(prefix, '').toLowerCase();
  const severityOf = finding => word(finding.severity, 'SEVERITY_');
  const lookOf = finding => LOOKS[severityOf(finding)] || LOOKS.unknown;
  const when = time => (time ? new Date(time).toLocaleString() : '');
  const count = (n, noun) => `${n} ${noun}${n === 1 ? '' : 's'}`;

  async function ask(name, project) {
    const response = await fetch(BACKEND, {
      headers: {'Argocd-Application-Name': name, 'Argocd-Project-Name': project},
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    // With proxy extensions off, Argo CD may answer with its own page.
    const status = response.ok && !/json/.test(response.headers.get('Content-Type')) ? 404 : response.status;
    if (status !== 200) {
      return {error: REFUSALS[status] || `The console does not answer (${status}).`};
    }
    return {answer: await response.json()};
  }

  // useAnswer returns {} at first, and then {answer} or {error}. It asks again for as long as the page is visible.
  function useAnswer(application) {
    const name = `${application.metadata.namespace}:${application.metadata.name}`;
    const project = application.spec.project;
    const [state, setState] = useState({});
    useEffect(() => {
      let timer;
      let mounted = true;
      async function refresh(first) {
        if (first || !document.hidden) {
          const result = await ask(name, project).catch(() => ({error: 'The console does not answer.'}));
          if (!mounted) return;
          setState({name, ...result});
        }
        timer = setTimeout(() => refresh(false), REFRESH_MS);
      }
      refresh(true);
      return () => {
        mounted = false;
        clearTimeout(timer);
      };
    }, [name, project]);
    return state.name === name ? state : {};
  }

  // doubts lists the reasons why having no findings is no all-clear.
  function doubts(answer) {
    return (answer.known ? [] : ['No watcher has reported this Application.']).concat(answer.warnings || []);
  }

  function verdict({answer, error}) {
    if (!answer) return {look: LOOKS.unknown, title: error ? 'Unavailable' : 'Loading', text: error};
    if (answer.open) {
      const worst = answer.open[0].finding;
      return {look: lookOf(worst), title: count(answer.openCount, 'finding'), text: worst.summary};
    }
    const [doubt] = doubts(answer);
    return doubt ? {look: LOOKS.unknown, title: 'Unknown', text: doubt} : {look: LOOKS.clear, title: 'No findings'};
  }

  const icon = look => h('i', {'className': look.icon, 'style': {color: look.color, marginRight: 6}, 'aria-hidden': true});
  const link = (href, text) => href && h('a', {href, target: '_blank', rel: 'noopener noreferrer'}, text);
  const list = (tag, items) => h(tag, {style: {fontSize: 'inherit'}}, ...items.map(item => h('li', null, item)));
  const box = (style, ...children) =>
    h('div', {className: 'white-box', style: {marginBottom: 16, overflowWrap: 'anywhere', ...style}}, ...children);

  function Panel({application, openFlyout}) {
    const {look, title, text} = verdict(useAnswer(application));
    const plain = {background: 'none', border: 0, padding: 0, color: 'inherit', font: 'inherit', cursor: 'pointer'};
    const oneLine = {maxWidth: 320, overflow: 'hidden', textOverflow: 'ellipsis', whiteSpace: 'nowrap', display: 'block'};
    return h('div', {className: 'application-status-panel__item', id: 'syncsleuth-panel'},
      h('label', {style: {fontSize: 12, fontWeight: 600, color: '#6D7F8B'}}, 'SYNCSLEUTH'),
      h('div', {className: 'application-status-panel__item-value'},
        h('button', {type: 'button', style: plain, onClick: () => openFlyout && openFlyout()}, icon(look), title)),
      text && h('div', {className: 'application-status-panel__item-name', style: oneLine, title: text}, text));
  }

  function fixOf(fix) {
    const steps = fix.steps || [];
    const snippet = fix.snippet && h('pre', {
      tabIndex: 0,
      style: {overflowX: 'auto', padding: 8, margin: '8px 0', background: 'rgba(128, 128, 128, 0.15)', color: 'inherit'},
    }, fix.snippet);
    const snippetStep = Math.min(fix.snippetStep || steps.length, steps.length) - 1;
    return h('div', null,
      h('h6', null, 'Fix'),
      list('ol', steps.map((step, i) => h('div', null, step, i === snippetStep && snippet))),
      steps.length === 0 && snippet,
      fix.sideEffects && h('h6', null, 'Side effects'),
      fix.sideEffects && list('ul', fix.sideEffects));
  }

  function openFinding({finding, page, partial, ack, silenced}) {
    const traits = [
      severityOf(finding), word(finding.confidence, 'CONFIDENCE_'), `${finding.rule}/${finding.cause}`,
      `since ${when(finding.firstTime)}`, silenced && 'silenced',
    ];
    return box({borderLeft: `4px solid ${lookOf(finding).color}`},
      h('h5', null, icon(lookOf(finding)), finding.summary),
      h('p', null, traits.filter(Boolean).join(' · ')),
      ack && h('p', null, h('strong', null, `${ack.by || 'Someone'} is on it`), ack.note && `: ${ack.note}`),
      partial && h('p', null, 'It also concerns other Applications, so its details are only in the console.'),
      finding.evidence && h('h6', null, 'Evidence'),
      finding.evidence && list('ul', finding.evidence.map(e => `${when(e.time)}: ${e.text}`)),
      finding.fix && fixOf(finding.fix),
      link(page, 'Acknowledge, silence or see the timeline'));
  }

  function deployLine(deploy) {
    const revisions = (deploy.sources || []).map(s => (s.revision || '').replace(/^([0-9a-f]{7})[0-9a-f]{33,}$/, '$1'));
    const outcome = word(deploy.outcome, 'DEPLOY_OUTCOME_') || 'in progress';
    return h('span', null, `${when(deploy.startedAt)}: `, h('code', null, revisions.join(', ')), ' ',
      h('strong', null, outcome), deploy.failure && `. ${deploy.failure.summary}`);
  }

  function resolvedLine({finding, page}) {
    const how = word(finding.resolution, 'RESOLUTION_');
    return h('span', null, `${when(finding.resolvedAt)}, ${how}: `, link(page, finding.summary) || finding.summary);
  }

  // An Application in the tree of an app of apps gets the tab too, and is then the resource.
  function Tab({application, resource}) {
    const state = useAnswer(resource && resource.metadata && resource.spec ? resource : application);
    const {look, title, text} = verdict(state);
    const answer = state.answer;
    if (!answer) return h('div', {id: 'syncsleuth-tab'}, box({}, h('h5', null, icon(look), title), text));
    const open = answer.open || [];
    return h('div', {id: 'syncsleuth-tab'},
      box({},
        h('h5', null, icon(look), title),
        doubts(answer).length > 0 && list('ul', doubts(answer)),
        answer.openCount > open.length && h('p', null, `These are the worst ${open.length}.`),
        link(answer.page, 'Open this Application in syncsleuth')),
      ...open.map(openFinding),
      answer.deploys && box({}, h('h5', null, 'Latest deploys'), list('ul', answer.deploys.map(deployLine))),
      answer.resolved && box({}, h('h5', null, 'Resolved lately'), list('ul', answer.resolved.map(resolvedLine))));
  }

  window.extensionsAPI.registerStatusPanelExtension(Panel, 'syncsleuth', 'syncsleuth', Tab);
  window.extensionsAPI.registerResourceExtension(Tab, 'argoproj.io', 'Application', 'syncsleuth', {icon: 'fa fa-search'});
})();
