"""From a site's labelled folder to examples."""
