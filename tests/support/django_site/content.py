"""What the Django site shows. Tests import this too, so it needs no Django."""

PER_PAGE = 4
_KINDS = ("Kettle", "Crème brûlée dish", "Bolts, nuts & washers", 'Ruler 12"', "急須", "Baker's <best> tin")

PRODUCTS = [
    {
        "id": id,
        "name": f"{_KINDS[(id - 1) % len(_KINDS)]} no. {id}",
        "price": f"{5 + id * 37 % 200}.{id * 13 % 100:02}",
        "sku": f"SKU-{id:04}",
        "stock": str(id * 7 % 50),
        "href": f"/products/{id}" if id % 25 == 0 else f"/products/{id}/",
    }
    for id in range(1, 121)
]
SECRETS = {f"/private/{n}/" if n else "/private/": f"Secret {n:02} of the shop." for n in range(20)}
REGIONAL = {f"/region/{n}/" if n else "/region/": f"Offer {n} for Europe." for n in range(5)}


def row(product):
    return {key: product[key] for key in ("name", "price", "sku", "stock")}


def matching(query):
    return [product for product in PRODUCTS if query.casefold() in product["name"].casefold()]


def related_to(id):
    """A product on a later page of the list, or None on its last page."""
    return PRODUCTS[min(id + 10, len(PRODUCTS)) - 1] if id <= len(PRODUCTS) - PER_PAGE else None
