// Does for an extension what Argo CD's UI does: gives it React and extensionsAPI, and renders what it registers.
window.React = require('react');
window.problems = [];
// React's development build reports misuse here.
console.error = (...words) => problems.push(words.join(' '));
window.addEventListener('error', e => problems.push(e.message));

const registered = {};
window.extensionsAPI = {
  registerStatusPanelExtension: (panel, title, id, flyout) => Object.assign(registered, {panel, flyout}),
  registerResourceExtension: (tab, group, kind) => Object.assign(registered, {[`${group}/${kind}`]: tab}),
};

const roots = {};
function render(id, component, props) {
  const [element, container] = [React.createElement(component, props), document.getElementById(id)];
  if (React.version.startsWith('16.')) {
    require('react-dom').render(element, container);
  } else {
    (roots[id] ??= require('react-dom/client').createRoot(container)).render(element);
  }
}

window.show = application => {
  render('panel', registered.panel, {application, openFlyout: () => render('flyout', registered.flyout, {application})});
  render('tab', registered['argoproj.io/Application'], {application, resource: application});
};
