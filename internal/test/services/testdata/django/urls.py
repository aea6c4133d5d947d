from django.contrib import admin
from django.contrib.staticfiles.views import serve
from django.urls import include, path

from club import boats, views

urlpatterns = [
    path("", views.home, name="home"),
    path("signup/", views.signup, name="signup"),
    path("expenses/new/", views.new_expense, name="new-expense"),
    path("expenses/<uuid:reference>/", views.expense, name="expense"),
    path("boats/", boats.fleet, name="boats"),
    path("boats/<int:pk>/book/", boats.book, name="book"),
    path("boats/<int:pk>/damage/", boats.report_damage, name="damage"),
    path("bookings/", boats.schedule, name="schedule"),
    path("bookings/mine/", boats.own_bookings, name="own-bookings"),
    path("bookings/<int:pk>/", boats.booking, name="booking"),
    path("bookings/<int:pk>/cancel/", boats.cancel, name="cancel"),
    path("api/account/", views.account),
    path("staff/", views.staff),
    path("accounts/", include("django.contrib.auth.urls")),
    path("admin/", admin.site.urls),
    path("static/<path:path>", serve, {"insecure": True}),
]
