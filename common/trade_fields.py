"""The terms of a trade: what a file, a quote or a request states of the thing that is priced."""

from common.fields import Field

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
    description="Length of a lease. Without it, the trade is a sale.",
)
QUANTITY = Field(
    "quantity",
    "number",
    "annual quantity, average annual acre feet, volume traded, volume, annual volume, acre feet, "
    "annual acre feet, quantity af, volume af, quantity ml, volume ml, megalitres",
    required=True,
    description="Volume a year, in the unit of the market's trades.",
)
COMMITTED_QUANTITY = Field(
    "committed_quantity",
    "number",
    "committed average acre feet, commited average acre feet, committed volume, committed acre feet",
    description="Volume over the whole contract, if the discount rate is not to give it.",
)
TRADE_TERMS = (REGION, DIRECTION, DURATION_YEARS, QUANTITY, COMMITTED_QUANTITY)
