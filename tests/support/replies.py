"""Replies that real servers send and werkzeug would tidy."""

from werkzeug import Response


class RawRedirect(Response):
    """A redirect whose address goes out as these bytes, not percent-encoded."""

    def __init__(self, location):
        super().__init__(status=302)
        self.raw_location = location.decode("latin-1")

    def get_wsgi_headers(self, environ):
        headers = super().get_wsgi_headers(environ)
        headers["Location"] = self.raw_location
        return headers
