"""On a Django project, each edit runs the tests that it can affect, and no others."""

import pytest
from support.projects import ALL_PLUGINS, needs
from support.selection import edit, ran, recorded, select

SHOP = {
    "settings.py": """
        SECRET_KEY, ROOT_URLCONF, INSTALLED_APPS = "x", "shop.urls", ["shop"]
        DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
        TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True}]
    """,
    "shop/__init__.py": "",
    "shop/models.py": """
        from django.db import models
        VAT = 20
        class Item(models.Model):
            name = models.CharField(max_length=9)
    """,
    "shop/forms.py": """
        from django import forms
        class Search(forms.Form):
            word = forms.CharField(max_length=3)
    """,
    "shop/mail.py": """
        from urllib.parse import urlsplit
        PORT = 25
        def send(): ...
        def host(url): return urlsplit(url).hostname
    """,
    "shop/views.py": """
        from django.http import HttpResponse
        from django.shortcuts import render
        from django.views.decorators.cache import never_cache
        def home(request): return render(request, "home.html")
        def about(request): return render(request, "about.html")
        @never_cache
        def ping(request): return HttpResponse("pong")
    """,
    "shop/urls.py": """
        from django.urls import path
        from shop import views
        urlpatterns = [path("", views.home), path("about", views.about), path("ping", views.ping)]
    """,
    "shop/templatetags/words.py": """
        from django import template
        register = template.Library()
        @register.tag
        def greeting(parser, token): return template.base.TextNode("hello")
    """,
    "shop/templates/frame.html": "[{% block it %}{% endblock %}]",
    "shop/templates/home.html": '{% extends "frame.html" %}{% block it %}home{% endblock %}',
    "shop/templates/about.html": "{% load words %}{% greeting %}",
    "tests/test_shop.py": """
        from unittest.mock import patch
        from django.test import TestCase
        from shop import forms, mail, models

        class Pages(TestCase):
            def test_home(self): assert self.client.get("/").content == b"[home]"
            def test_home_again(self): assert self.client.get("/").content == b"[home]"
            def test_about(self): assert self.client.get("/about").content == b"hello"
            def test_about_again(self): assert self.client.get("/about").content == b"hello"
            def test_ping(self): assert self.client.get("/ping").content == b"pong"

        class Rest(TestCase):
            def test_form(self): assert forms.Search({"word": "abc"}).is_valid()
            def test_vat(self): assert models.VAT == 20
            def test_port(self): assert mail.PORT == 25
            def test_host(self): assert mail.host("//a") == "a"
            @patch("shop.mail.send")
            def test_mocked(self, send): assert mail.send is send
    """,
    **{
        f"tests/test_{name}.py": f"""
            from django.test import TestCase
            from shop.models import Item
            class Stock(TestCase):
                @classmethod
                def setUpTestData(cls): cls.item = Item.objects.create(name="{name}")
                def test_{name}(self): assert self.item.name == "{name}"
        """
        for name in ("nut", "bolt")
    },
}
HOME = {"test_home", "test_home_again"}
#: Each edit, and the tests that it breaks.
EDITS = [
    ({"shop/templates/frame.html": ("[", "(")}, HOME),
    ({"shop/templatetags/words.py": ("hello", "bye")}, {"test_about", "test_about_again"}),
    ({"shop/forms.py": ("3", "2")}, {"test_form"}),
    ({"tests/test_nut.py": ('name="nut"', 'name="pin"')}, {"test_nut"}),
]
MORE_EDITS = [
    ({"shop/views.py": ("pong", "pang")}, {"test_ping"}),
    ({"shop/models.py": ("20", "19")}, {"test_vat"}),
    ({"shop/mail.py": ("25", "26")}, {"test_port"}),
]


@pytest.mark.parametrize("edits", [EDITS, MORE_EDITS], ids=["templates and forms", "modules"])
def test_an_edit_runs_the_tests_that_it_breaks(folder, edits):
    needs(module="pytest_django")
    settings = 'DJANGO_SETTINGS_MODULE = "settings"'
    project = recorded(folder, SHOP, pytest=settings, env=ALL_PLUGINS)
    for change, _ in edits:
        edit(project, change)

    result = select(project, "-v", env=ALL_PLUGINS)

    seen = {test.split("::")[-1]: outcome for test, outcome in ran(result).items()}
    seen.pop("test_mocked", None)  # it has the whole module in hand
    assert seen == {name: "failed" for _, names in edits for name in names}, result.output
