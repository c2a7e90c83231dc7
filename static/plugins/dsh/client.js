// The half that runs in dsh's page: the button.

window.__ModuleLoader__.load({
  id: "turnleaf-dsh",
  factory: (require) => {
    const { createElement, useCallback } = require("react");
    const { url, token } = window.__TURNLEAF__;
    const SLOT = "conversation.input.right";

    function loadButton() {
      const script = Object.assign(document.createElement("script"), { src: `${url}/widget.js` });
      script.onerror = () => {
        script.remove();
        setTimeout(loadButton, 4000); // Turnleaf may start after dsh
      };
      document.head.append(script);
    }

    function apply(ctx) {
      // With a token the button shows its own receipt, in dsh's language and whatever view is open. There is none if
      // this page was loaded before Turnleaf ran, and the click is then /smart-compact.
      const click = (event) => {
        if (token) return;
        event.preventDefault();
        ctx.remote.commands.execute(event.detail.session, "/smart-compact", []);
      };
      const Button = ({ sessionId }) => {
        const ref = useCallback((button) => button?.addEventListener("turnleaf-rollover", click), []);
        return createElement("turnleaf-button", { ref, session: sessionId, token });
      };
      loadButton();
      ctx.slots.inject(SLOT, () => ctx.slots.register({ name: SLOT, id: "turnleaf", order: 100 }, Button));
    }

    return { inject: ["slots", "remote", "remote.commands"], apply };
  },
});
