"""Adapters that hand fastloss's losses to scikit-learn, XGBoost and LightGBM. Import the one that you need."""
