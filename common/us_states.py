"""The US states and the District of Columbia."""

from typing import NamedTuple


class State(NamedTuple):
    code: str
    fips: str
    name: str
    # Near the geographic centre, to a tenth of a degree.
    lat: float
    lon: float


STATES = {
    row[0]: State(*row)
    for row in [
        ("AL", "01", "Alabama", 32.8, -86.8),
        ("AK", "02", "Alaska", 64.1, -152.3),
        ("AZ", "04", "Arizona", 34.3, -111.7),
        ("AR", "05", "Arkansas", 34.9, -92.4),
        ("CA", "06", "California", 37.2, -119.5),
        ("CO", "08", "Colorado", 39.0, -105.5),
        ("CT", "09", "Connecticut", 41.6, -72.7),
        ("DE", "10", "Delaware", 39.0, -75.5),
        ("DC", "11", "District of Columbia", 38.9, -77.0),
        ("FL", "12", "Florida", 28.6, -82.4),
        ("GA", "13", "Georgia", 32.6, -83.4),
        ("HI", "15", "Hawaii", 20.3, -156.4),
        ("ID", "16", "Idaho", 44.4, -114.6),
        ("IL", "17", "Illinois", 40.0, -89.2),
        ("IN", "18", "Indiana", 39.9, -86.3),
        ("IA", "19", "Iowa", 42.1, -93.5),
        ("KS", "20", "Kansas", 38.5, -98.4),
        ("KY", "21", "Kentucky", 37.5, -85.3),
        ("LA", "22", "Louisiana", 31.1, -92.0),
        ("ME", "23", "Maine", 45.4, -69.2),
        ("MD", "24", "Maryland", 39.1, -76.8),
        ("MA", "25", "Massachusetts", 42.3, -71.8),
        ("MI", "26", "Michigan", 44.3, -85.4),
        ("MN", "27", "Minnesota", 46.3, -94.3),
        ("MS", "28", "Mississippi", 32.7, -89.7),
        ("MO", "29", "Missouri", 38.4, -92.5),
        ("MT", "30", "Montana", 47.1, -109.6),
        ("NE", "31", "Nebraska", 41.5, -99.8),
        ("NV", "32", "Nevada", 39.3, -116.6),
        ("NH", "33", "New Hampshire", 43.7, -71.6),
        ("NJ", "34", "New Jersey", 40.2, -74.7),
        ("NM", "35", "New Mexico", 34.4, -106.1),
        ("NY", "36", "New York", 43.0, -75.5),
        ("NC", "37", "North Carolina", 35.6, -79.4),
        ("ND", "38", "North Dakota", 47.5, -100.5),
        ("OH", "39", "Ohio", 40.3, -82.8),
        ("OK", "40", "Oklahoma", 35.6, -97.5),
        ("OR", "41", "Oregon", 43.9, -120.6),
        ("PA", "42", "Pennsylvania", 40.9, -77.8),
        ("RI", "44", "Rhode Island", 41.7, -71.6),
        ("SC", "45", "South Carolina", 33.9, -80.9),
        ("SD", "46", "South Dakota", 44.4, -100.2),
        ("TN", "47", "Tennessee", 35.9, -86.4),
        ("TX", "48", "Texas", 31.5, -99.3),
        ("UT", "49", "Utah", 39.3, -111.7),
        ("VT", "50", "Vermont", 44.1, -72.7),
        ("VA", "51", "Virginia", 37.5, -78.9),
        ("WA", "53", "Washington", 47.4, -120.4),
        ("WV", "54", "West Virginia", 38.6, -80.6),
        ("WI", "55", "Wisconsin", 44.6, -90.0),
        ("WY", "56", "Wyoming", 43.0, -107.6),
    ]
}
CODE_OF_FIPS = {state.fips: code for code, state in STATES.items()}
CODE_OF_NAME = {state.name.upper(): code for code, state in STATES.items()}
PAPER_STATES = ("AZ", "CA", "CO", "ID", "MT", "NM", "NV", "OR", "TX", "UT", "WA", "WY")
