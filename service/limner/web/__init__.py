"""The HTTP interface. Routes parse a request, call the layers below and format the response."""
