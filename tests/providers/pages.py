from html.parser import HTMLParser


class _Forms(HTMLParser):
    def __init__(self):
        super().__init__()
        self.forms = []

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        if tag == "form":
            self.forms.append({})
        elif tag == "input" and "name" in found and (found.get("type") != "checkbox" or "checked" in found):
            self.forms[-1].setdefault(found["name"], []).append(found.get("value") or "")


def form_with(field, response):
    """The inputs that a browser would send from the page's first form that has this field."""
    parser = _Forms()
    parser.feed(response.text)
    return next(form for form in parser.forms if field in form)
