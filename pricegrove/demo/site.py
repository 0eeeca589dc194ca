"""The simulated city's listings website: paged results, and postings with schema.org JSON-LD."""

import json
from collections.abc import Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIEnvironment

import pandas as pd
from werkzeug.wrappers import Request, Response

RESULTS_A_PAGE = 100
POSTING_PATH = "/rentals/"


def site_profile(url: str) -> str:
    """The lines of pricegrove.toml that describe this site."""
    return f"""start = "{url}/search"
profile = "schema.org"
result = "li.home"
no_results = "p.none"
id_pattern = '{POSTING_PATH}([\\w-]+)'
results.rent = ".rent"
"""


class ListingSite:
    """A WSGI application. `postings` maps each id to its listing, oldest first, and may be edited."""

    def __init__(self) -> None:
        self.postings: dict[str, dict[str, Any]] = {}

    def publish(self, listings: pd.DataFrame) -> None:
        for row in listings.to_dict("records"):
            self.postings[f"home-{row['id']:x}"] = {str(k): None if pd.isna(v) else v for k, v in row.items()}

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        request = Request(environ)
        if request.path == "/robots.txt":
            response = Response("User-agent: *\nDisallow: /contact\n")
        elif request.path in ("/", "/search"):
            response = self._results(request.args.get("page", 1, type=int))
        elif listing := self.postings.get(request.path.removeprefix(POSTING_PATH)):
            response = _posting(listing)
        else:
            response = _page("Not found", "", status=404)
        return response(environ, start_response)

    def _results(self, number: int) -> Response:
        rest = list(self.postings.items())[::-1][(number - 1) * RESULTS_A_PAGE :]
        cards = "".join(
            f'<li class="home"><a href="{POSTING_PATH}{key}">Home {listing["id"]}</a> '
            f'<span class="rent">${listing["rent"]:,.0f}</span></li>'
            for key, listing in rest[:RESULTS_A_PAGE]
        )
        onward = f'<a rel="next" href="/search?page={number + 1}">Older</a>' if rest[RESULTS_A_PAGE:] else ""
        return _page("Homes to rent", f"<ul>{cards}</ul>{onward}" if cards else '<p class="none">None.</p>')


def _posting(listing: dict[str, Any]) -> Response:
    markup = {
        "@context": "https://schema.org",
        "@type": "RealEstateListing",
        "datePosted": f"{listing['posted_on']:%Y-%m-%d}",
        "offers": {"@type": "Offer", "price": listing["rent"], "priceCurrency": "USD"},
        "mainEntity": {
            "@type": "Apartment",
            "geo": {"@type": "GeoCoordinates", "latitude": listing["lat"], "longitude": listing["lon"]},
            "floorSize": {"@type": "QuantitativeValue", "value": listing["sqft"], "unitCode": "FTK"},
            "numberOfBedrooms": listing["bedrooms"],
            "numberOfBathroomsTotal": listing["bathrooms"],
        },
    }
    script = f'<script type="application/ld+json">{json.dumps(markup)}</script>'
    return _page(f"Home {listing['id']}", f"<p>${listing['rent']:,.0f} a month</p>{script}")


def _page(title: str, body: str, status: int = 200) -> Response:
    label = "<footer>Simulated listings. None of these homes exists.</footer>"
    html = f'<!doctype html><meta charset="utf-8"><title>{title}</title><h1>{title}</h1>{body}{label}'
    return Response(html, status, mimetype="text/html")
