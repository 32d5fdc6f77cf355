"""Running a grammar of JSON documents, such as `entry = { "sizes": [integer, …], name: text or null }`."""

import re
from collections import defaultdict

TOKEN = re.compile(r'"[^"]*"|or\b|\w+(?: (?!or\b)\w+)*|\S')
TERMINALS = {
    "text": lambda value: isinstance(value, str),
    "bool": lambda value: isinstance(value, bool),
    "null": lambda value: value is None,
    "integer": lambda value: type(value) is int,
    "number": lambda value: type(value) is float,
    "count": lambda value: type(value) is int and value >= 0,
}


class JsonGrammar:
    """`unneeded` are the fields that a document has and the grammar leaves out."""

    def __init__(self, text, terminals=(), unneeded=(), fields_are_optional=False):
        self.terminals, self.unneeded = TERMINALS | dict(terminals), set(unneeded)
        self.fields_are_optional = fields_are_optional
        self.unseen = {("unneeded", field) for field in unneeded}
        self.found = defaultdict(list)
        """What has stood for each terminal."""
        _, *parts = re.split(r"(?m)^(\w+) *=", text)
        self.rules = {}
        for name, body in zip(parts[::2], parts[1::2], strict=True):
            self.tokens = TOKEN.findall(body)[::-1]
            self.rules[name] = self._choice(name)
            assert not self.tokens

    def describes(self, rule, documents):
        """Each document fits, and the grammar has no field or choice that all of them lack."""
        for document in documents:
            assert self.rules[rule](document), document
        assert not self.unseen

    def _choice(self, place):
        options = [self._item(place)]
        while self._take("or"):
            options.append(self._item(place))
        self.unseen |= {(place, index) for index in range(len(options))}

        def fits(value):
            index = next((index for index, option in enumerate(options) if option(value)), None)
            self.unseen.discard((place, index))
            return index is not None

        return fits

    def _item(self, place):
        if self._take("{"):
            return self._object(place)
        if self._take("["):
            return self._array(place)
        name = self.tokens.pop()

        def fits(value):
            self.found[name].append(value)
            return (self.rules.get(name) or self.terminals[name])(value)

        return fits

    def _array(self, place):
        items, repeats = [], False
        while not self._take("]"):
            if self._take("…"):
                repeats = True
            else:
                items.append(self._choice(f"{place}[{len(items)}]"))
            self._take(",")

        def fits(value):
            if not isinstance(value, list):
                return False
            wanted = items * len(value) if repeats else items
            return len(wanted) == len(value) and all(item(part) for item, part in zip(wanted, value, strict=True))

        return fits

    def _object(self, place):
        fields, other = {}, None
        while not self._take("}"):
            key = self.tokens.pop()
            if not self._take(":"):
                assert key in ("…", "any other fields")
                other = other or (lambda value: True)
            elif key.startswith('"'):
                fields[key.strip('"')] = self._choice(f"{place}.{key}")
            else:
                other = self._choice(f"{place}.{key}")
                assert self._take(",") and self._take("…")
            self._take(",")

        def fits(value):
            if not isinstance(value, dict) or not (self.fields_are_optional or fields.keys() <= value.keys()):
                return False
            unneeded = self.unneeded & value.keys() - fields.keys()
            self.unseen -= {("unneeded", field) for field in unneeded}
            return all((part := fields.get(key, other)) and part(value[key]) for key in value if key not in unneeded)

        return fits

    def _take(self, token):
        return self.tokens[-1:] == [token] and self.tokens.pop()
