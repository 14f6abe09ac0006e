// The terminal takes no keys until it has the focus, and it is built only after the page loads.
const focusTerminal = () => document.querySelector(".xterm-helper-textarea")?.focus();

new MutationObserver(focusTerminal).observe(document.body, { attributeFilter: ["class"] });
addEventListener("click", focusTerminal);

// The terminal would send Ctrl+V on as a key. Left to the browser, it pastes.
addEventListener(
  "keydown",
  (event) => event.ctrlKey && !event.altKey && event.key.toLowerCase() === "v" && event.stopPropagation(),
  { capture: true },
);
