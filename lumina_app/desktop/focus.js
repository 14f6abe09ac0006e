// The terminal takes no keys until it has the focus, and it is built only after the page loads.
const focusTerminal = () => document.querySelector(".xterm-helper-textarea")?.focus();

new MutationObserver(focusTerminal).observe(document.body, { attributeFilter: ["class"] });
addEventListener("click", focusTerminal);
