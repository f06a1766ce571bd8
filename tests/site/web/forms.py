"""Reads a page's forms as a browser would."""

from html.parser import HTMLParser


class _Forms(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms, self.form, self.open = [], None, None

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.form = given | {"fields": {}, "buttons": [], "typable": False}
            self.forms.append(self.form)
        elif self.form is None:
            return
        elif tag == "button" and given.get("type", "submit") == "submit":
            self.form["buttons"].append(given)
        elif tag == "input":
            self.form["typable"] |= given.get("type") not in ("hidden", "checkbox", "radio", "file")
            if "name" in given and (given.get("type") not in ("checkbox", "radio") or "checked" in given):
                self.form["fields"][given["name"]] = given.get("value") or ""
        elif tag in ("select", "textarea"):
            self.open = tag, given.get("name")
            self.form["fields"] |= {given.get("name"): ""} if tag == "textarea" else {}
        elif tag == "option" and self.open and ("selected" in given or self.open[1] not in self.form["fields"]):
            self.form["fields"][self.open[1]] = given.get("value") or ""

    def handle_data(self, data):
        if self.open and self.open[0] == "textarea":
            self.form["fields"][self.open[1]] += data.removeprefix("\n")

    def handle_endtag(self, tag):
        self.form = None if tag == "form" else self.form
        self.open = None if tag in ("select", "textarea") else self.open


def forms_of(response):
    parser = _Forms()
    parser.feed(response.text)
    return [form for form in parser.forms if form.get("method") == "post"]


def fields_of(response, having):
    """Of the first form that has this field, or this value in one."""
    return next(f["fields"] for f in forms_of(response) if having in (*f["fields"], *f["fields"].values()))
