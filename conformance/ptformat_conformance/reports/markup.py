"""HTML and XML built as a tree, so that no text can become a tag."""

from xml.etree.ElementTree import Element, indent, tostring

from ptformat_conformance.model.messages import plain


def tag(name: str, /, *children: Element | str | None, **attributes: object) -> Element:
    """`class_` gives `class`, and `font_size` gives `font-size`. None is left out."""
    given = {key.rstrip("_").replace("_", "-"): plain(str(v)) for key, v in attributes.items() if v is not None}
    element = Element(name, given)
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + plain(child)
        elif child:
            element.text = (element.text or "") + plain(child)
    return element


def xml_document(root: Element) -> str:
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'
