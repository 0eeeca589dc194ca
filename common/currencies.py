"""Currencies: the signs that name them, and the rough size of their amounts."""

# Units to the US dollar, to one figure. They only scale default limits: no price is ever converted.
PER_DOLLAR = {
    code: float(rate)
    for rate, codes in {
        0.4: "KWD BHD OMR",
        1: "USD EUR GBP CHF CAD AUD NZD SGD JOD",
        2: "BGN BAM AZN",
        4: "PLN AED SAR QAR ILS MYR RON PEN GEL TND",
        7: "CNY HKD DKK BRL",
        10: "SEK NOK MAD GHS",
        20: "CZK MXN ZAR",
        40: "TWD THB TRY UAH UYU",
        50: "PHP EGP DOP",
        100: "INR RUB RSD ISK KES BDT",
        150: "JPY",
        400: "HUF PKR LKR KZT CRC AMD",
        1_000: "KRW CLP ARS NGN",
        4_000: "COP UGX TZS",
        20_000: "IDR VND",
    }.items()
    for code in codes.split()
}

# In lower case. A sign that several currencies share names none of them by itself.
SIGNS = {
    sign: tuple(codes.split())
    for signs, codes in {
        "$": "USD CAD AUD NZD SGD HKD TWD MXN ARS CLP COP UYU DOP BRL",
        "¥": "JPY CNY",
        "kr": "SEK NOK DKK ISK",
        "rs": "INR PKR LKR",
        "us$": "USD",
        "c$ ca$": "CAD",
        "a$ au$": "AUD",
        "nz$": "NZD",
        "s$ sg$": "SGD",
        "hk$": "HKD",
        "nt$": "TWD",
        "mx$": "MXN",
        "r$": "BRL",
        "€ euro euros": "EUR",
        "£": "GBP",
        "zł zl": "PLN",
        "kč": "CZK",
        "lei": "RON",
        "円 yen": "JPY",
        "元 rmb": "CNY",
        "₩ 원": "KRW",
        "₹": "INR",
        "₽": "RUB",
        "₴": "UAH",
        "₺ tl": "TRY",
        "₪": "ILS",
        "฿": "THB",
        "₱": "PHP",
        "₫": "VND",
        "₦": "NGN",
        "rm": "MYR",
        "rp": "IDR",
    }.items()
    for sign in signs.split()
}


def currencies_of(sign: str) -> tuple[str, ...]:
    """The codes that a sign or a code may stand for."""
    return SIGNS.get(sign.lower(), (sign.upper(),))


def currency_name(sign: str) -> str:
    """The code, or the sign itself if several currencies share it."""
    codes = currencies_of(sign)
    return codes[0] if len(codes) == 1 else sign.lower()
