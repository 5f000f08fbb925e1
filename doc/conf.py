import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from skcascade import __version__

project = "skcascade"
release = __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
html_theme = "furo"
html_show_copyright = False
autodoc_typehints = "none"
napoleon_use_ivar = True
napoleon_use_rtype = False
default_role = "py:obj"
