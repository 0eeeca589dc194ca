"""The fields of a trade. Readers, validation rules, proposals and requests derive from these."""

from common.fields import Field

SECTORS = ("ag", "urban", "env")

REGION = Field("region", "text", "state", description="A state, or the region as the trades name it.")
DIRECTION = Field(
    "direction",
    "text",
    "trade direction, transfer direction",
    description="Use of the water before and after, such as ag_to_urban.",
)
DURATION_YEARS = Field(
    "duration_years",
    "number",
    "duration, lease duration, lease years, lease term, lease length, term years, term, contract length, "
    "contract years, years, duration yrs, term yrs, lease period, duration months, term months",
    pattern=r"\d|sale|perm|perp|entitlement|purchase",
    description="Length of a lease. Without it, the trade is a sale.",
)
QUANTITY = Field(
    "quantity",
    "number",
    "annual quantity, volume traded, quantity traded, volume, annual volume, acre feet, annual acre feet, "
    "quantity af, volume af, quantity ml, volume ml, megalitres",
    required=True,
    description="Volume a year, in the unit of the market's trades.",
)
COMMITTED_QUANTITY = Field(
    "committed_quantity",
    "number",
    "committed volume, committed acre feet",
    description="Volume over the whole contract, discounted. Without it, it follows from the duration.",
)
TRADE_TERMS = (REGION, DIRECTION, DURATION_YEARS, QUANTITY, COMMITTED_QUANTITY)

TRADED_ON = Field(
    "traded_on",
    "date",
    "trade date, date traded, transaction date, approval date, approved date, date, year",
    required=True,
    role="outcome",
    description="Date of the trade: a day, month or year.",
)
NOMINAL_PRICES = (
    "total price, contract total, price per annual unit, price per committed unit, price per unit, "
    "unit price, price per ml, price per af, price per acre foot, price per annual acre foot, "
    "price per committed acre foot, annual price, yearly price, annual price per af, annual price per ml, "
    "annual price per acre foot, price per af per year, price per ml per year, annual payment, yearly payment"
)
ADJUSTED_PRICES = (
    "inflation adjusted price per annual acre foot, inflation adjusted price per committed acre foot, "
    "inflation adjusted price, adjusted price, real price"
)
PRICE = Field(
    "price",
    "number",
    f"{NOMINAL_PRICES}, {ADJUSTED_PRICES}",
    required=True,
    role="outcome",
    description="Price, on the basis that price_basis names.",
)
# A 0/1 column for each direction, in place of one column that names it.
DIRECTION_FLAGS = tuple(
    Field(f"{seller}_to_{buyer}", "number", role="notation") for seller in SECTORS for buyer in SECTORS
)

# All that a file may say of what is traded, whether it has been priced or not.
CONTRACT_FIELDS = (
    Field("id", "text", "trade id, id code, transaction id, application id, reference", role="source"),
    TRADED_ON,
    *TRADE_TERMS,
    Field(
        "contract",
        "text",
        "contract type, transfer type, trade type, transaction type, type",
        role="notation",
    ),
    Field("duration_unit", role="notation"),
    Field("unit", "text", "units, volume unit, quantity unit", role="notation"),
    *DIRECTION_FLAGS,
    Field("sale", "number", role="notation"),
    Field("lease", "number", role="notation"),
    Field("attributes", description="Further terms, as a JSON object."),
)
# What only a trade that has taken place has, beside its price.
OUTCOME_FIELDS = (
    Field("known_on", "date", "recorded date, date recorded, published on, reported on", role="outcome"),
    Field("issue", role="notation", description="The issue of the journal that reported it."),
    Field(
        "status",
        "text",
        "trade status, application status, transaction status, approval status",
        role="notation",
    ),
    Field("price_basis", "text", "basis", role="notation"),
    Field("currency", role="notation"),
    Field("money", role="notation"),
)
