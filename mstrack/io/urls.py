"""Redacting credentials from URLs for display."""

import re

_SECRET = re.compile(r"(\?|(?:pass(?:word|wd)?|pwd|token|key)=).*", re.IGNORECASE | re.DOTALL)


def redact_url(url: str) -> str:
    """Return `url` without its user, password and query. Some cameras take the password in the query."""
    login, _, rest = url.rpartition("@")  # a password may hold any character, "@" included
    if ":" in login:
        redacted_login = re.sub(r"^(\w+:/+)?.*", r"\1***", login, count=1, flags=re.DOTALL)
        if _SECRET.search(login):  # the "@" may be inside a query, and then the rest is secret too
            return redacted_login
        url = f"{redacted_login}@{rest}"
    return _SECRET.sub(r"\1***", url)


def is_url_like(text: str) -> bool:
    """Return whether `text` is a URL, including one that is mistyped or was normalized as a path."""
    return re.match(r"\w\w+:/|[^/\\:]*:[^/\\]*@", text) is not None
