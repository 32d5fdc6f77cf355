"""Sphinx's settings. `make site` stages the pages and runs it."""

import ptformat

project = "ptformat"
release = ptformat.__version__
extensions = [
    "myst_parser",
    "sphinx_copybutton",
    "website.directives",
    "website.plain_pages",
    "website.search",
    "website.narrow_tables",
]
primary_domain = None
highlight_language = "text"
smartquotes = False
nitpicky = True

myst_enable_extensions = ["attrs_inline", "deflist"]
myst_heading_anchors = 4

html_theme = "furo"
html_title = "ptformat"
html_static_path = ["static"]
html_css_files = ["site.css"]
html_js_files = [(name, {"defer": "defer"}) for name in ("filters.js", "copying.js", "search-box.js")]
html_copy_source = False
html_show_copyright = False
html_use_index = False
templates_path = ["theme"]

# Of a block with prompts, only the commands are copied. A view of a source file has no button.
copybutton_selector = "div[class*=highlight-] > div.highlight pre"
copybutton_prompt_text = r"\$ |>>> "
copybutton_prompt_is_regexp = True
copybutton_line_continuation_character = "\\"
copybutton_copy_empty_lines = False
