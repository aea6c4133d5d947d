from django.contrib import admin
from django.contrib.staticfiles.views import serve
from django.urls import include, path

from club import views

urlpatterns = [
    path("", views.home, name="home"),
    path("signup/", views.signup, name="signup"),
    path("expenses/new/", views.new_expense, name="new-expense"),
    path("expenses/<uuid:reference>/", views.expense, name="expense"),
    path("api/account/", views.account),
    path("staff/", views.staff),
    path("accounts/", include("django.contrib.auth.urls")),
    path("admin/", admin.site.urls),
    path("static/<path:path>", serve, {"insecure": True}),
]
