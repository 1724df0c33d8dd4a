import html
import re
import time

from inspector.ui import components, recent_results


class Visitor:
    def __init__(self, app):
        self.app = app

    @property
    def state(self):
        return self.app.session_state

    @property
    def text(self):
        parts = [it.proto.body for it in self.app.get("html")] + [it.value for it in self.app.markdown]
        shown = re.sub(r"<(style|script)>.*?</\1>", "", "\n".join(parts), flags=re.DOTALL)
        return html.unescape(re.sub(r"<[^>]*>", " ", shown))

    @property
    def address(self):
        return dict(self.app.query_params)

    @property
    def trace(self):
        return self.state.workspace.trace

    @property
    def buttons(self):
        return [button.label for button in self.app.button]

    def rerun(self):
        components._component.clear()
        self.app.run()
        assert not self.app.exception, self.app.exception[0].stack_trace
        return self

    def settle(self):
        """Rerun until no job is going, as the page's own polling would."""
        while "Cancel" in self.rerun().buttons:
            time.sleep(0.1)
        return self

    def set(self, **values):
        for key, value in values.items():
            self.state[key] = value
        return self.settle()

    def press(self, label, settle=True):
        next(button for button in self.app.button if button.label.startswith(label)).click()
        return self.settle() if settle else self.rerun()

    def save(self, kind, name):
        self.app.text_input(key=f"{kind}_name").set_value(name)
        return self.press("Save run")


def restart_server():
    """As far as links can tell."""
    recent_results._results.clear()
