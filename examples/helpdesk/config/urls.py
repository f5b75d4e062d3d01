from django.urls import path

from tickets import views

urlpatterns = [
    path("tickets/", views.open_tickets),
    path("tickets/<int:number>/close/", views.close),
]
