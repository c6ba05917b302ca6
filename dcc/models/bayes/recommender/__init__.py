"""The recommender: several fits of LDCC for counts to who chose what, averaged."""
