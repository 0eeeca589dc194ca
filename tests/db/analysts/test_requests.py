import pytest
from sqlalchemy.exc import IntegrityError

from tests.support.analysts import ask, change

REFUSED = {
    "(market, region, quantity) values ('water', repeat('x', 3000000), 1)": "region is over 200 characters",
    "(market, place) values ('rent', repeat('x', 201))": "place is over 200 characters",
    "(market, lat, lon) values ('rnet', 37, -122)": "there is no market 'rnet'",
    "(market, lat, sqft) values ('rent', 37, 700)": "needs lat and lon, or place",
    "(market, region) values ('water', 'CA')": "needs region and quantity",
    "(market, lat, lon, sqft, floor_area) values ('rent', 37, -122, 700, 65)": "not both",
}


def test_an_unusable_request_is_refused_with_its_cause(engine):
    for request, cause in REFUSED.items():
        with pytest.raises(IntegrityError, match=cause):
            change(engine, f"insert into analytics.requests {request}")
    assert ask(engine, "select * from analytics.requests").empty
