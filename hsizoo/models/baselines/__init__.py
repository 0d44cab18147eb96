"""The models that DBAIE is compared with, each written anew from a description of its original."""
