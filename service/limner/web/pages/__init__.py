"""The HTML pages. They read through the same functions as the API, and write by calling the API."""

from limner.web.pages import (
    audit,
    auth,
    jobs,
    overview,
    picture,
    review,
    search,
    sources,
    training,
    trends,
    viewer,
)

PAGE_BLUEPRINTS = [
    module.blueprint
    for module in (
        audit,
        auth,
        overview,
        picture,
        review,
        search,
        jobs,
        sources,
        training,
        trends,
        viewer,
    )
]
