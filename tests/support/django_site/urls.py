"""The site's views and their paths."""

import json

from django.contrib import auth
from django.contrib.auth.decorators import login_required, permission_required
from django.contrib.auth.views import LoginView, LogoutView
from django.core import signing
from django.core.exceptions import BadRequest
from django.core.paginator import Paginator
from django.http import Http404, JsonResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_POST
from django.views.generic import ListView, TemplateView

from tests.support.django_site import content

API_PAGE = 10
SEARCH_PAGE = 6


def product(request, id):
    if not 1 <= id <= len(content.PRODUCTS):
        raise Http404
    return render(request, "product.html", {"product": content.PRODUCTS[id - 1], "related": content.related_to(id)})


def api_products(request):
    cursors = signing.Signer()
    try:
        start = cursors.unsign_object(request.GET["cursor"]) if request.GET.get("cursor") else 0
    except signing.BadSignature as error:
        raise BadRequest("Unknown cursor.") from error
    end = start + API_PAGE
    results = [content.row(product) for product in content.PRODUCTS[start:end]]
    return JsonResponse({"results": results, "next": cursors.sign_object(end) if end < len(content.PRODUCTS) else None})


def _found(fields):
    return Paginator(content.matching(fields.get("q", "")), SEARCH_PAGE).get_page(fields.get("page"))


def search(request):
    found = _found(request.POST) if request.method == "POST" else None
    return render(request, "search.html", {"found": found, "q": request.POST.get("q", "")})


@csrf_exempt
@require_POST
def api_search(request):
    if request.content_type != "application/json":
        raise BadRequest("The body must be JSON.")
    found = _found(json.loads(request.body))
    following = found.next_page_number() if found.has_next() else None
    return JsonResponse({"results": [content.row(product) for product in found], "next": following})


@login_required
def private(request):
    """Links to the first page and the next two, so that a crawl finds the pages a few at a time."""
    paths = list(content.SECRETS)
    here = paths.index(request.path)
    links = [paths[0], *paths[here + 1 : here + 3]]
    return render(request, "private.html", {"secret": content.SECRETS[request.path], "links": links})


@permission_required("auth.view_user")
def staff(request):
    return render(request, "private.html", {"secret": "For the staff alone."})


def logout_by_get(request):
    auth.logout(request)
    return redirect("login")


def regional(request):
    if request.COOKIES.get("region") != "eu":
        return render(request, "chooser.html", {"back": request.path})
    return render(request, "regional.html", {"offer": content.REGIONAL[request.path], "links": list(content.REGIONAL)})


def choose_region(request):
    back = request.GET.get("next")
    response = redirect(back if back in content.REGIONAL else "/region/")
    response.set_cookie("region", "eu")
    return response


product_list = ListView.as_view(queryset=content.PRODUCTS, paginate_by=content.PER_PAGE, template_name="products.html")

urlpatterns = [
    path("", TemplateView.as_view(template_name="home.html")),
    path("products/", product_list),
    path("products/<int:id>/", product),
    path("api/products", api_products),
    path("search/", search),
    path("api/search", api_search),
    path("accounts/login/", LoginView.as_view(), name="login"),
    path("accounts/logout/", LogoutView.as_view(), name="logout"),
    *(path(f"accounts/{word}/", logout_by_get, name="logout") for word in ("logout-now", "bye", "logoff")),
    *(path(route[1:], private, name="private") for route in content.SECRETS),
    path("private/staff/", staff),
    *(path(route[1:], regional) for route in content.REGIONAL),
    path("region/choose/", choose_region),
]
