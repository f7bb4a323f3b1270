"""Redacting credentials from URLs."""

import pytest

from mstrack.io.urls import redact_url


@pytest.mark.parametrize(
    "url", ["rtsp://a:x@/x y@h/1", "http://h/1?user=a&pwd=x", "rtsp://h/user=a_password=x_channel=1"]
)
def test_passwords_anywhere_in_a_url_are_redacted(url):
    assert "x" not in redact_url(url)
